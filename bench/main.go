// Bench measures winnow against go test on any checkout. It edits the checkout and puts it back,
// so give it a scratch copy. docs/performance.md has the figures that it gave.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/cli"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/sandbox"
)

const usage = `usage: bench MEASURE [-n N] [-seed N] [-winnow PATH] [-json] DIR [go test flags and packages]

  share      the share of tests selected after an edit to a random block
  faults     whether every verdict equals go test's after a random one-line fault
  edits      time after an edit to a random block
  unchanged  time when nothing changed
  first      time with an empty store, after an edit to every file
  probes     time inside the test binaries, with probes and without
  mutants    mutants judged in the time of one edit and go test, from an empty store
  verdicts   whether go test agrees with the verdicts of a sample of mutants; they run unconfined
  covers     time of winnow cover beside go test, both running every test
  slices     time and size of static slices from random lines, with an empty store
  tracing    time of a test with a trace and without; give a FILE:LINE in its package, then -run
  sequences  time to compare two traces of N million edges, beside GNU diff unless "alone" follows DIR
  seeded     where locate ranks random one-line faults; with -json, also its evidence
  fit        locate's weights, from the reports in DIR of seeded -json and winnow replay -faults -signs -json
  firsts     test time until the first failure after a random fault, in winnow's order and in the source's
  matrix     write to DIR a matrix of N thousand tests, with ten times as many requirements
  designs    rows and time of winnow design, beside pict if that is on PATH; writes the usual models and N random ones into DIR
  generate   write a module of N packages with 25 tests each into DIR
  std        copy the standard packages named after DIR into a module there`

// A bench is one measurement of one checkout.
type bench struct {
	dir, winnow, store string
	args               []string
	n                  int
	json               bool
	random             *rand.Rand
}

var measures = map[string]func(*bench) error{
	"share": (*bench).share, "faults": (*bench).faults, "edits": (*bench).edits, "unchanged": (*bench).unchanged,
	"first": (*bench).first, "probes": (*bench).probes, "generate": (*bench).generate, "std": (*bench).copyStandard,
	"mutants": (*bench).mutants, "verdicts": (*bench).verdicts,
	"covers": (*bench).covers, "slices": (*bench).staticSlices, "tracing": (*bench).tracing, "sequences": (*bench).sequences,
	"seeded": (*bench).seeded, "fit": (*bench).fit, "designs": (*bench).designs, "firsts": (*bench).firsts, "matrix": (*bench).matrix,
}

func main() {
	log.SetFlags(0)
	// Winnow's packages, when they are called from here, start this program again.
	if len(os.Args) > 1 && (os.Args[1] == gotool.KeepCommand || os.Args[1] == sandbox.Command) {
		os.Exit(cli.Main(os.Args))
	}
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) == 0 || measures[args[0]] == nil {
		return errors.New(usage)
	}
	b := new(bench)
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.IntVar(&b.n, "n", 20, "repetitions")
	flags.StringVar(&b.winnow, "winnow", "winnow", "the binary to measure")
	flags.BoolVar(&b.json, "json", false, "print JSON, where the measure has it")
	seed := flags.Uint64("seed", 1, "for the choice of edits")
	if err := flags.Parse(args[1:]); err != nil || flags.NArg() == 0 {
		return errors.New(usage)
	}
	b.dir, b.args, b.random = flags.Arg(0), flags.Args()[1:], rand.New(rand.NewPCG(*seed, 0))
	if len(b.args) == 0 {
		b.args = []string{"./..."}
	}
	var err error
	if b.store, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	return errors.Join(measures[args[0]](b), os.RemoveAll(b.store))
}

// An outcome is what one command did.
type outcome struct {
	stdout, stderr []byte
	status         int
	took           time.Duration
}

// command runs go or winnow in the checkout, with the benchmark's packages after the given words.
func (b *bench) command(program string, words ...string) outcome {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, slices.Concat(words, b.args)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.dir, &stdout, &stderr
	cmd.Env = append(cmd.Environ(), "WINNOW_CACHE="+b.store)
	began := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		log.Fatal(err)
	}
	return outcome{stdout.Bytes(), stderr.Bytes(), cmd.ProcessState.ExitCode(), time.Since(began)}
}

// compare prints two sides' mean times and their ratio.
func (b *bench) compare(goTest, winnow time.Duration) {
	mean := func(total time.Duration) time.Duration {
		return (total / time.Duration(b.n)).Round(100 * time.Microsecond)
	}
	fmt.Printf("mean of %d: go test %v, winnow %v; go test / winnow = %.2f, winnow / go test = %.2f\n",
		b.n, mean(goTest), mean(winnow), float64(goTest)/float64(winnow), float64(winnow)/float64(goTest))
}
