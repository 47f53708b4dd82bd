package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "rewrite the files that scripts compare with cmp")

// binDir holds the winnow under test. It is a real binary because winnow has go test execute it again.
var binDir string

func TestMain(m *testing.M) {
	// This never holds, but the linker cannot tell. With the program linked in, go test's cache notices when it changes.
	if len(os.Args) == 0 {
		main()
	}

	dir, err := os.MkdirTemp("", "winnow-bin")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	binDir = dir
	// The tests' own runs of winnow report to no job, and reach no team's store.
	_ = errors.Join(os.Unsetenv("GITHUB_ACTIONS"), os.Unsetenv("WINNOW_REMOTE"))
	status := 1
	if out, err := exec.Command("go", "build", "-o", dir, ".").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building winnow: %v\n%s", err, out)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// TestScripts runs testdata/script/*.txtar, whose README describes the commands.
func TestScripts(t *testing.T) {
	out, err := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOPATH", "GOPROXY", "GOSUMDB", "CGO_ENABLED", "CC").Output()
	if err != nil {
		t.Fatal(err)
	}
	var goEnv map[string]string
	if err := json.Unmarshal(out, &goEnv); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                filepath.Join("testdata", "script"),
		RequireUniqueNames: true,
		UpdateScripts:      *update,
		Setup:              func(env *testscript.Env) error { return setUp(env, goEnv) },
		Condition:          func(name string) (bool, error) { return condition(name, goEnv) },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"winnow":    negatable((*script).winnow),
			"same":      negatable((*script).same),
			"again":     negatable((*script).again),
			"covers":    negatable((*script).covers),
			"expect":    plain((*script).expect),
			"status":    plain((*script).status),
			"ran":       plain((*script).ran),
			"selects":   plain((*script).selects),
			"replace":   plain((*script).replace),
			"snapshot":  plain((*script).snapshot),
			"untouched": plain((*script).untouched),
			"damage":    plain((*script).damage),
			"await":     plain((*script).await),
			"signal":    plain((*script).signal),
			"gone":      plain((*script).gone),
		},
	})
}

// The winnow command is what catches fallbacks, so only background runs may go round it.
func TestScriptsUseWinnowCommand(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join("testdata", "script", "*.txtar"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	direct := regexp.MustCompile(`(?m)^[^#\n]*\bexec winnow .*[^&\n]$`)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if line := direct.Find(text); line != nil {
			t.Errorf("%s: %s: leave out exec", path, line)
		}
	}
}

func setUp(env *testscript.Env, goEnv map[string]string) error {
	// These lie outside the module, as a user's would.
	outside, err := os.MkdirTemp("", "winnow-script")
	if err != nil {
		return err
	}
	env.Defer(func() { _ = os.RemoveAll(outside) })
	for name, folder := range map[string]string{"TMPDIR": "tmp", "TMP": "tmp", "WINNOW_CACHE": "store", "OUTSIDE": "other"} {
		env.Setenv(name, filepath.Join(outside, folder))
		if err := os.MkdirAll(env.Getenv(name), 0o777); err != nil {
			return err
		}
	}
	for name, value := range goEnv {
		env.Setenv(name, value)
	}
	env.Setenv("PATH", binDir+string(os.PathListSeparator)+env.Getenv("PATH"))
	env.Setenv("GOTOOLCHAIN", "local")
	env.Setenv("GOTRACEBACK", "")
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	env.Values[scriptKey{}] = new(script)

	for _, pattern := range []string{"go.mod", "go.work", "*/go.mod"} {
		if found, _ := fs.Glob(os.DirFS(env.WorkDir), pattern); len(found) > 0 {
			return nil
		}
	}
	return os.WriteFile(filepath.Join(env.WorkDir, "go.mod"), []byte("module example.com/m\n\ngo 1.26\n"), 0o666)
}

func condition(name string, goEnv map[string]string) (bool, error) {
	if toolchain, ok := strings.CutPrefix(name, "toolchain:"); ok {
		cmd := exec.Command("go", "version")
		cmd.Env = append(os.Environ(), "GOTOOLCHAIN="+toolchain)
		out, err := cmd.CombinedOutput()
		if err != nil && os.Getenv("CI") == "true" {
			return false, fmt.Errorf("CI needs %s: %w\n%s", toolchain, err, out)
		}
		return err == nil, nil
	}
	switch name {
	case "cgo":
		return goEnv["CGO_ENABLED"] == "1", nil
	case "root":
		return os.Geteuid() == 0, nil
	}
	return false, fmt.Errorf("unknown condition %q", name)
}

type scriptKey struct{}

// A script is what one script's commands remember.
type script struct {
	*testscript.TestScript
	expected  []string // fallbacks that the next run of winnow must report
	last      result   // of winnow
	reference *reference
	tree      map[string]string
}

type result struct {
	stdout, stderr string
	status         int
}

// A reference is what go test made of a command line.
type reference struct {
	result
	args      []string
	unordered bool
}

func negatable(command func(*script, bool, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		s := ts.Value(scriptKey{}).(*script)
		s.TestScript = ts
		command(s, neg, args)
	}
}

func plain(command func(*script, []string)) func(*testscript.TestScript, bool, []string) {
	return negatable(func(s *script, neg bool, args []string) {
		s.require(!neg, "this command cannot be negated")
		command(s, args)
	})
}

func (s *script) require(ok bool, format string, args ...any) {
	if !ok {
		s.Fatalf(format, args...)
	}
}

func (s *script) run(program string, args ...string) result {
	err := s.Exec(program, args...)
	r := result{stdout: s.ReadFile("stdout"), stderr: s.ReadFile("stderr")}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		r.status = exit.ExitCode()
	} else {
		s.Check(err)
	}
	return r
}

// fallbacks keep a user's verdicts right when winnow goes wrong, and so would hide its faults from a script.
var fallbacks = map[string]*regexp.Regexp{
	"overturned": regexp.MustCompile(`failed, then passed`),
	"plain":      regexp.MustCompile(`left \d+ packages? to go test`),
	"handover":   regexp.MustCompile(`leaving this run to go test`),
}

func (s *script) expect(args []string) {
	s.require(len(args) > 0, "usage: expect overturned|plain|handover...")
	for _, name := range args {
		s.require(fallbacks[name] != nil, "no fallback is called %q", name)
	}
	s.expected = args
}

func (s *script) winnow(neg bool, args []string) {
	s.last = s.run("winnow", args...)
	for name, message := range fallbacks {
		got, want := message.MatchString(s.last.stderr), slices.Contains(s.expected, name)
		s.require(want || !got, "winnow fell back (%s); if it should, put \"expect %s\" before this line", message, name)
		s.require(got || !want, "winnow did not fall back (%s)", message)
	}
	s.expected = nil
	s.require(neg == (s.last.status != 0), "unexpected exit status %d", s.last.status)
}

func (s *script) same(neg bool, args []string) {
	ref := &reference{args: args}
	if len(args) > 0 && args[0] == "-unordered" {
		ref.args, ref.unordered = args[1:], true
	}
	ref.result = s.run("go", append([]string{"test", "-count=1"}, ref.args...)...)
	s.reference = ref
	s.again(neg, nil)
}

func (s *script) again(neg bool, args []string) {
	ref := s.reference
	s.require(ref != nil && len(args) == 0, "usage: again, after same")
	s.winnow(neg, append([]string{"test"}, ref.args...))
	want, got := ref.normalise(ref.result), ref.normalise(s.last)
	s.require(want == got, "winnow differs from go test:\n%s", diff.Diff("go test", []byte(want), "winnow test", []byte(got)))
}

// covers is same with a coverage profile, which must have the same lines on both sides.
func (s *script) covers(neg bool, args []string) {
	path := filepath.Join(s.Getenv("OUTSIDE"), "cover.out")
	profile := func() []byte { return []byte(strings.Join(slices.Sorted(strings.Lines(s.ReadFile(path))), "")) }
	ref := &reference{args: append([]string{"-coverprofile", path}, args...)}
	ref.result, s.reference = s.run("go", append([]string{"test", "-count=1"}, ref.args...)...), ref
	want := profile()
	s.again(neg, nil)
	s.require(bytes.Equal(want, profile()), "the profiles differ:\n%s", diff.Diff("go test", want, "winnow test", profile()))
}

// varying matches what differs between two runs of go test itself, and winnow's own remarks.
var varying = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(?m)^winnow: .*\n`), ""},
	{regexp.MustCompile(`"Time":"[^"]*"`), `"Time":T`},
	{regexp.MustCompile(`"Elapsed":[\d.e-]+`), `"Elapsed":T`},
	{regexp.MustCompile(`\(\d+\.\d+s\)`), "(T)"},
	{regexp.MustCompile(`(\t|\\t)(\d+\.\d+s|\(cached\))`), "${1}T"},
	{regexp.MustCompile(`goroutine \d+`), "goroutine N"},
	{regexp.MustCompile(` \+0x[0-9a-f]+`), ""},
	{regexp.MustCompile(`0x[0-9a-f]+\??`), "0x"},
}

func (ref *reference) normalise(r result) string {
	tidy := func(text string) string {
		for _, v := range varying {
			text = v.pattern.ReplaceAllString(text, v.with)
		}
		lines := slices.Collect(strings.Lines(text))
		if ref.unordered {
			slices.Sort(lines)
		} else if strings.HasPrefix(text, "{") {
			// With -json, packages interleave freely.
			slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(packageOf(a), packageOf(b)) })
		}
		return strings.Join(lines, "")
	}
	return fmt.Sprintf("[stdout]\n%s[stderr]\n%s[exit status %d]\n", tidy(r.stdout), tidy(r.stderr), r.status)
}

func packageOf(event string) string {
	_, rest, _ := strings.Cut(event, `"Package":"`)
	path, _, _ := strings.Cut(rest, `"`)
	return path
}

func (s *script) status(args []string) {
	s.require(len(args) == 1, "usage: status N")
	s.require(args[0] == strconv.Itoa(s.last.status), "winnow's exit status was %d", s.last.status)
}

func (s *script) ran(args []string) {
	s.require(len(args) == 3 && args[1] == "of", "usage: ran N of M")
	want := "winnow: ran " + strings.Join(args, " ") + " test"
	s.require(strings.Count(s.last.stderr, want) == 1, "want one %q in:\n%s", want, s.last.stderr)
}

func (s *script) selects(args []string) {
	words, want := []string{"select"}, []string(nil)
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			words = append(words, arg)
		} else {
			want = append(want, arg)
		}
	}
	s.winnow(false, append(words, "./..."))
	var got []string
	for line := range strings.Lines(s.last.stdout) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		got = append(got, name)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		s.run("winnow", append(words, "-why", "./...")...) // for the log
		s.Fatalf("selected %v, want %v", got, want)
	}
}

var escapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\ufeff`, "\ufeff")

func (s *script) replace(args []string) {
	all := len(args) > 0 && args[0] == "-all"
	if all {
		args = args[1:]
	}
	s.require(len(args) == 3, "usage: replace [-all] FILE OLD NEW")
	text, old := s.ReadFile(args[0]), escapes.Replace(args[1])
	n := strings.Count(text, old)
	s.require(n == 1 || all && n > 1, "%s holds %q %d times", args[0], old, n)
	s.Check(os.WriteFile(s.MkAbs(args[0]), []byte(strings.ReplaceAll(text, old, escapes.Replace(args[2]))), 0o666))
}

// describe gives the mode, time and content of everything in a folder.
func (s *script) describe(args []string) map[string]string {
	s.require(len(args) == 1, "want one folder")
	tree := map[string]string{}
	s.Check(filepath.Walk(s.MkAbs(args[0]), func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		tree[path] = info.Mode().String() + info.ModTime().String()
		if info.Mode().IsRegular() {
			tree[path] += s.ReadFile(path)
		}
		return nil
	}))
	return tree
}

func (s *script) snapshot(args []string) {
	if s.tree == nil {
		s.tree = map[string]string{}
	}
	maps.Copy(s.tree, s.describe(args))
}

func (s *script) untouched(args []string) {
	// A removal shows in its folder's time.
	for path, now := range s.describe(args) {
		s.require(s.tree[path] == now, "%s is new or has changed", path)
	}
}

func (s *script) damage(args []string) {
	ways := map[string]func([]byte) []byte{
		"empty":    func([]byte) []byte { return nil },
		"truncate": func(data []byte) []byte { return data[:len(data)/2] },
		"flip":     func(data []byte) []byte { data[len(data)/2] ^= 1; return data },
	}
	s.require(len(args) == 1 && ways[args[0]] != nil, "usage: damage empty|truncate|flip")
	damaged := 0
	s.Check(filepath.Walk(s.Getenv("WINNOW_CACHE"), func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() || info.Size() == 0 {
			return err
		}
		damaged++
		return os.WriteFile(path, ways[args[0]]([]byte(s.ReadFile(path))), 0o666)
	}))
	s.require(damaged > 0, "the store is empty")
}

func (s *script) eventually(within time.Duration, holds func() bool, failure string) {
	for deadline := time.Now().Add(within); !holds(); time.Sleep(10 * time.Millisecond) {
		s.require(time.Now().Before(deadline), "%s after %v", failure, within)
	}
}

func (s *script) await(args []string) {
	s.require(len(args) == 1, "usage: await FILE")
	s.eventually(2*time.Minute, func() bool {
		info, err := os.Stat(s.MkAbs(args[0]))
		return err == nil && info.Size() > 0
	}, args[0]+" is missing or empty")
}

func (s *script) signal(args []string) {
	signals := map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "KILL": os.Kill}
	s.require(len(args) == 1 && signals[args[0]] != nil, "usage: signal INT|TERM|KILL")
	s.require(len(s.BackgroundCmds()) > 0, "nothing runs in the background")
	for _, cmd := range s.BackgroundCmds() {
		s.Check(cmd.Process.Signal(signals[args[0]]))
	}
}

func (s *script) gone(args []string) {
	s.require(len(args) == 1, "usage: gone FILE")
	ids := strings.Fields(s.ReadFile(args[0]))
	s.require(len(ids) > 0, "%s lists no process", args[0])
	for _, id := range ids {
		pid, err := strconv.Atoi(id)
		s.Check(err)
		s.eventually(10*time.Second, func() bool { return !running(pid) }, "process "+id+" still runs")
	}
}

func running(pid int) bool {
	// An orphan stays a zombie in a container whose first process reaps nothing.
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	p, err := os.FindProcess(pid)
	return err == nil && p.Signal(syscall.Signal(0)) == nil
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
