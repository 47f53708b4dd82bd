package record

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

// A use is one input event, with those who may be responsible for it.
type use struct {
	probe.Input
	window int
	owners []*owner
}

// A lazyInput was read under a sync.Once, perhaps by a library that will remember it for later tests.
type lazyInput struct {
	window int
	unit   source.Unit
}

func (o *observer) depend(u use, unit source.Unit) {
	for _, t := range u.owners {
		t.inputs[unit] = true
	}
	if u.Once {
		o.lazy = append(o.lazy, lazyInput{u.window, unit})
	}
}

func (u use) each(f func(*owner)) {
	for _, t := range u.owners {
		f(t)
	}
}

func (u use) runAlways(why string) { u.each(func(t *owner) { t.runAlways(why) }) }

func (u use) changed(key string) { u.each(func(t *owner) { t.changed(key, probe.Changed) }) }

// chargeInputs charges the environment, files, processes and sockets.
func (o *observer) chargeInputs() {
	files := map[string][]use{}
	var network []use
	var children []use // copies of the binary that have not exited yet
	for i, w := range o.trace.Windows {
		for _, in := range w.Inputs {
			u := use{in, i, o.ownersOf(i, in.Run)}
			switch {
			case in.Kind == probe.Getenv && !isShellNoise(in.Name):
				o.depend(u, o.inputs.unit(EnvUnit, "", in.Name))
				u.each(func(t *owner) { t.reads["$"+in.Name], t.reads[AnyVariable] = true, true })
			case in.Kind == probe.Getenv:
			case in.Kind == probe.Open || in.Kind == probe.Create || in.Kind == probe.Stat:
				files[in.Name] = append(files[in.Name], u)
			case in.Kind == probe.Start && in.Self:
				o.StartedSelf, children = true, append(children, u)
				u.each(func(t *owner) { t.startsSelf = true })
			case in.Kind == probe.Start:
				u.runAlways("it starts " + filepath.Base(in.Name))
			default:
				network = append(network, u)
			}
		}
		if w.ChildrenExited >= len(children) {
			children = nil
		} else if !w.Shared || i+1 == len(o.trace.Windows) || !o.trace.Windows[i+1].Shared {
			for _, u := range children {
				u.runAlways("it starts a copy of the test binary that does not report back")
			}
			children = nil
		} else {
			children = children[w.ChildrenExited:]
		}
	}
	o.chargeFiles(files)
	o.chargeNetwork(network)
}

// clockSlack allows for the kernel stamping files by a clock that lags.
const clockSlack = 20 * time.Millisecond

func (o *observer) chargeFiles(files map[string][]use) {
	scratch := map[string][]use{}
	for path, uses := range files {
		root, name := o.inputs.locate(path)
		top, isTemp := o.temporary(path)
		switch {
		case top == "." && isTemp && !root.module, o.isOwn(path):
			continue
		case isTemp && !root.module && randomName.MatchString(top) && !o.predates(top) && !o.predates(path):
			scratch[top] = append(scratch[top], uses...)
			continue
		}

		// Hash first: if the file is unchanged afterwards, the hash is of what the tests saw.
		units := make([][]source.Unit, len(uses))
		for i, u := range uses {
			units[i] = o.fileUnits(u.Kind, root, name, path)
		}
		steady, key := o.steady(path, uses), "file "+filepath.ToSlash(filepath.Join(root.name, name))
		for i, u := range uses {
			u.each(func(t *owner) { t.reads[key], t.reads[AnyFile], t.reads[WorkingFolder] = true, true, true })
			switch {
			case steady:
			case u.Kind == probe.Create:
				units[i] = nil // what the file held makes no difference
			case i == 0 && !u.Exists:
				for j := range units[i] {
					units[i][j].Hash = 0
				}
			case i == 0:
				u.runAlways("it uses " + name + ", which changes while the tests run")
				fallthrough
			default:
				units[i] = nil // what it found was an earlier test's doing
			}
			for _, unit := range units[i] {
				o.depend(u, unit)
			}
			if !steady {
				u.changed(key)
				u.each(func(t *owner) {
					if t.run != nil {
						o.ChangedFiles[t.run.Name] = true
					}
				})
			}
		}
	}

	// A folder that the start made is there for any test to use, even if only one has so far.
	startMakesTemp := slices.ContainsFunc(o.start.sites, func(s site) bool {
		return o.program.Facts(s.in, &s.Code).Effects&source.MakesTemp != 0
	})
	for top, uses := range scratch {
		shared := slices.ContainsFunc(uses, func(u use) bool { return u.owners[0] != uses[0].owners[0] && len(u.owners) == 1 })
		if base := filepath.Base(top); shared || startMakesTemp && !strings.HasPrefix(base, "Test") && !strings.HasPrefix(base, "Fuzz") {
			for _, u := range uses {
				u.changed(ScratchFiles)
			}
		}
	}
}

// fileUnits gives the units for one use of a file. A file near the module but outside it may have
// been found by a fixed path or from the module's own, so both must hold in another checkout.
func (o *observer) fileUnits(how probe.InputKind, r root, name, path string) []source.Unit {
	kind := FileUnit
	if how == probe.Stat {
		kind = StatUnit
	}
	units := []source.Unit{o.inputs.unit(kind, r.name, name)}
	module := o.program.Target.Module
	if relative, err := filepath.Rel(module.Dir, path); r.name == "" && err == nil &&
		strings.Count(relative, ".."+string(filepath.Separator)) < strings.Count(module.Dir, string(filepath.Separator)) {
		units = append(units, o.inputs.unit(kind, module.Path, filepath.ToSlash(relative)))
	}
	return units
}

// randomName matches what os.MkdirTemp and os.CreateTemp make.
var randomName = regexp.MustCompile(`\d{4}[^/\\]*$`)

// temporary returns the entry of the system's temporary folder that holds path, or "." for that folder itself.
func (o *observer) temporary(path string) (string, bool) {
	for _, dir := range o.inputs.temp {
		if rest, ok := under(dir, filepath.Clean(path)); ok && rest == "." {
			return rest, true
		} else if ok {
			first, _, _ := strings.Cut(rest, string(filepath.Separator))
			return filepath.Join(dir, first), true
		}
	}
	return "", false
}

// isOwn reports whether path is the test binary, whose source is accounted for already.
func (o *observer) isOwn(path string) bool { return path == o.result.Binary }

// predates reports whether a file is there and has not changed since before the run.
func (o *observer) predates(path string) bool {
	changed, err := changeTime(path)
	slack := clockSlack
	if changed.Nanosecond() == 0 {
		slack = 2 * time.Second // a file system that counts in seconds
	}
	return err == nil && changed.Before(o.result.Began.Add(-slack))
}

// steady reports whether every use found the file as it is now.
func (o *observer) steady(path string, uses []use) bool {
	info, err := os.Stat(path)
	if slices.ContainsFunc(uses, func(u use) bool { return u.Exists != (err == nil) }) {
		return false
	}
	switch {
	case err != nil, strings.HasPrefix(path, "/proc/"), strings.HasPrefix(path, "/sys/"):
		return true
	case info.Mode()&fs.ModeType&^fs.ModeDir != 0:
		// What comes out of a pipe, a socket or a terminal is anyone's guess.
		return slices.Contains([]string{os.DevNull, "/dev/zero", "/dev/full", "/dev/urandom", "/dev/random", "/dev/stdout", "/dev/stderr"}, path)
	case info.IsDir() && !slices.ContainsFunc(uses, func(u use) bool { return u.Kind == probe.Open }):
		return true // nobody listed it
	}
	return o.predates(path) && !slices.ContainsFunc(uses, func(u use) bool { return u.Size != info.Size() || !u.Modified.Equal(info.ModTime()) })
}

// chargeNetwork lets a test be skipped only if the binary itself serves all that it dials.
func (o *observer) chargeNetwork(uses []use) {
	servers := map[string][]use{}
	for _, u := range uses {
		if u.Kind == probe.Listen {
			servers[u.Name] = append(servers[u.Name], u)
		}
	}
	unexplained, loose := map[*owner]int{}, map[*owner]int{}
	for _, u := range uses {
		if u.Kind == probe.Socket {
			// A stream that neither dials nor listens failed to get its address, perhaps because another test has it.
			u.each(func(t *owner) {
				if unexplained[t]++; u.Name != "stream" {
					loose[t]++
				}
			})
			continue
		}
		u.each(func(t *owner) { unexplained[t]-- })
		ownServer := slices.ContainsFunc(servers[u.Name], func(server use) bool { return server.owners[0] == u.owners[0] })
		switch {
		case u.Kind == probe.Listen && !o.isFreshAddress(u.Name):
			u.changed(Listeners)
		case u.Kind == probe.Dial && len(servers[u.Name]) == 0:
			u.runAlways("it dials " + strings.TrimPrefix(u.Name, "another host:") + ", which the test binary does not serve")
		case u.Kind == probe.Dial && !ownServer:
			// The server may remember what one test tells it until another asks.
			u.changed(Listeners)
			for _, server := range servers[u.Name] {
				server.changed(Listeners)
			}
		}
	}
	for t, sockets := range unexplained {
		if sockets > 0 {
			if t.reads[Listeners] = true; loose[t] > 0 {
				t.runAlways("it uses the network in a way that winnow cannot follow")
			}
		}
	}
}

// isFreshAddress reports whether the system or a random name chose an address, so that no other test can want it.
func (o *observer) isFreshAddress(address string) bool {
	if port, ok := strings.CutPrefix(address, "localhost:"); ok {
		number, _ := strconv.Atoi(port) // the guest wrote a number
		return number >= 32768
	}
	top, isTemp := o.temporary(address)
	return isTemp && randomName.MatchString(top)
}
