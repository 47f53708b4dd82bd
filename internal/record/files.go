package record

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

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
			for _, u := range uses {
				u.each(func(t *owner) { t.outside = true })
			}
			continue
		}

		o.chargeFile(root, name, path, uses)
	}

	// No hook says what a test made, moved or removed. Unless it had a temporary folder for that, it was nearby.
	for _, t := range o.owners {
		if o.did(t, source.ArrangesFiles|source.RemovesFiles) && !o.did(t, source.MakesTemp) {
			for _, unit := range o.nearby {
				t.inputs[unit] = true
			}
		}
	}

	// A folder that the start made is there for any test to use, even if only one has so far.
	startMakesTemp := o.did(o.start, source.MakesTemp)
	for top, uses := range scratch {
		shared := slices.ContainsFunc(uses, func(u use) bool { return u.owners[0] != uses[0].owners[0] && len(u.owners) == 1 })
		base := filepath.Base(top)
		own := strings.HasPrefix(base, "Test") || strings.HasPrefix(base, "Fuzz") || // from t.TempDir
			!startMakesTemp && slices.ContainsFunc(uses[0].owners, func(t *owner) bool { return o.did(t, source.MakesTemp) })
		if shared || !own {
			for _, u := range uses {
				u.changed(ScratchFiles)
				u.each(func(t *owner) { t.reads[AnyFile] = true })
			}
		}
	}
}

// did reports whether any code that an owner ran has an effect.
func (o *observer) did(t *owner, effect source.Effect) bool {
	for _, s := range t.sites[t.summed:] {
		t.effects |= o.program.Facts(s.in, &s.Code).Effects
	}
	t.summed = len(t.sites)
	return t.effects&effect != 0
}

// chargeFile makes a file an input of its users or, if they change it, state that they share.
func (o *observer) chargeFile(r root, name, path string, uses []use) {
	// Hash first: if the file is unchanged afterwards, the hash is of what the tests saw.
	units := map[probe.InputKind][]source.Unit{}
	key := fileKey(r, name)
	for _, u := range uses {
		if units[u.Kind] == nil {
			units[u.Kind] = o.fileUnits(u.Kind, r, name, path)
		}
		u.each(func(t *owner) { t.reads[key], t.reads[AnyFile], t.reads[WorkingFolder] = true, true, true })
		if u.Kind == probe.Create || u.Kind == probe.Open && slices.ContainsFunc(u.owners, func(t *owner) bool { return o.did(t, source.WritesFiles) }) {
			// Whether a file can be made depends on its folder.
			above, folder := o.inputs.locate(filepath.Dir(path))
			o.depend(u, o.inputs.unit(StatUnit, above.name, folder))
		}
	}
	if o.steady(path, uses) && (uses[0].Exists || !slices.ContainsFunc(uses, o.mayLeaveFile)) {
		for _, u := range uses {
			if u.Exists && slices.ContainsFunc(u.owners, func(t *owner) bool { return o.did(t, source.FileTimes) }) {
				u.runAlways("it looks at when " + name + " was modified")
			}
			if o.depend(u, units[u.Kind]...); !u.Exists {
				u.each(func(t *owner) { t.borrowed = append(t.borrowed, key) })
			}
		}
		return
	}

	_, err := os.Stat(path)
	visits, written := o.visits(uses), false
	for i, visit := range visits {
		first, leftThere, until := visit[0], err == nil, len(o.trace.Windows)
		if i+1 < len(visits) {
			leftThere, until = visits[i+1][0].Exists, visits[i+1][0].window
		}
		if i == 0 && first.Exists && first.Modified.After(o.result.Began.Add(-clockSlack)) {
			first.Exists = !o.chargeMakers(first, key) || err == nil
		}
		if !leftThere && (first.Exists || slices.ContainsFunc(visit, o.mayLeaveFile)) {
			leftThere = o.chargeRemovers(first.window, until, key)
		}
		for _, u := range visit {
			switch {
			case u.Kind == probe.Create && err == nil && r.module:
				o.depend(u, units[u.Kind]...) // it may be run for the sake of what it leaves, as with -update
			case written || first.Kind == probe.Create:
				// It found an earlier test's doing, or what it found made no difference.
			case !first.Exists:
				for _, unit := range units[u.Kind] {
					unit.Hash = 0
					o.depend(u, unit)
				}
			default:
				u.runAlways("it uses " + name + ", which changes while the tests run")
			}
			if first.Exists || leftThere {
				u.changed(key)
				for _, t := range u.owners {
					o.ChangedFiles[t.name()] = true
				}
			} else {
				u.each(func(t *owner) { t.borrowed = append(t.borrowed, key) })
			}
		}
		written = written || first.Exists || leftThere
	}
}

// visits groups a file's uses into stretches during which it is in the same hands.
func (o *observer) visits(uses []use) (visits [][]use) {
	for i, u := range uses {
		if i == 0 || o.trace.Windows[u.window].Run != o.trace.Windows[uses[i-1].window].Run ||
			o.trace.Windows[u.window].Shared != o.trace.Windows[uses[i-1].window].Shared {
			visits = append(visits, nil)
		}
		visits[len(visits)-1] = append(visits[len(visits)-1], u)
	}
	return visits
}

// mayLeaveFile reports whether a use may have made a file that its owner had no way of removing.
func (o *observer) mayLeaveFile(u use) bool {
	return u.Kind != probe.Stat && slices.ContainsFunc(u.owners, func(t *owner) bool {
		return o.did(t, source.WritesFiles) && !o.did(t, source.RemovesFiles)
	})
}

// chargeRemovers finds the tests between two windows that may have removed a file, which no hook reports.
func (o *observer) chargeRemovers(after, before int, key string) (found bool) {
	for _, t := range o.owners {
		if after < t.run.First && t.run.First < before && o.did(t, source.RemovesFiles) {
			t.changed(key, probe.Restored)
			found = true
		}
	}
	return found
}

// chargeMakers deals with a file that appeared during the run without a hook seeing it made. Any
// earlier test that makes files that way may have; it reports whether the file's first user may.
func (o *observer) chargeMakers(first use, key string) bool {
	for _, t := range o.owners {
		if t.run.First < first.window && !slices.Contains(first.owners, t) && o.did(t, source.ArrangesFiles) {
			t.changed(key, probe.Changed)
		}
	}
	return slices.ContainsFunc(first.owners, func(t *owner) bool { return o.did(t, source.ArrangesFiles) })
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
