package record

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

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

func (o *observer) depend(u use, units ...source.Unit) {
	for _, unit := range units {
		for _, t := range u.owners {
			t.inputs[unit] = true
		}
		if u.Once {
			o.lazy = append(o.lazy, lazyInput{u.window, unit})
		}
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
	var children []use // copies of the binary
	exited := 0
	for i, w := range o.trace.Windows {
		for _, in := range w.Inputs {
			u := use{in, i, o.ownersOf(i, in.Run)}
			if in.Kind != probe.Getenv && in.Kind != probe.Open && in.Kind != probe.Stat {
				u.each(func(t *owner) { t.outside = true })
			}
			switch {
			case in.Kind == probe.Getenv && !isShellNoise(in.Name):
				o.depend(u, o.inputs.unit(EnvUnit, "", in.Name))
				u.each(func(t *owner) { t.reads["$"+in.Name], t.reads[AnyVariable] = true, true })
				if in.Name == "TZ" {
					u.changed("$TZ") // a test asks in order to put it back, and package time keeps the zone all the same
				}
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
		// While parallel tests go on, one of them may still be waiting for its child.
		exited += w.ChildrenExited
		if !w.Shared || i+1 == len(o.trace.Windows) || !o.trace.Windows[i+1].Shared {
			for _, u := range children {
				if exited < len(children) {
					u.runAlways("it starts a copy of the test binary that does not report back")
				}
			}
			children, exited = nil, 0
		}
	}
	o.chargeFiles(files)
	o.chargeNetwork(network)
}

// chargeNetwork lets a test be skipped only if the binary itself serves all that it dials.
func (o *observer) chargeNetwork(uses []use) {
	servers := map[string][]use{}
	for _, u := range uses {
		if u.Kind == probe.Listen {
			servers[u.Name] = append(servers[u.Name], u)
			u.each(func(t *owner) { t.serves = true })
			o.noteStanding(u)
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
			o.toOutside = cmp.Or(o.toOutside, &u)
		case u.Kind == probe.Dial && !ownServer:
			// The server may remember what one test tells it until another asks.
			u.changed(Listeners)
			o.noteShared(u)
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

func (o *observer) noteShared(u use) {
	if o.toOthers == nil || u.window < o.toOthers.window {
		o.toOthers = &u
	}
}

// noteStanding deals with a listener that later tests may use: the start's, or that of a test which left a goroutine and a
// variable behind. They need not dial, since connections are pooled, and may reach what it serves by a variable as well.
func (o *observer) noteStanding(listen use) {
	t := listen.owners[0]
	if t != o.start && (t.run == nil || !t.run.LeftRoutines || !t.writes[AliasedState] && !t.writes[HiddenState]) {
		return
	}
	o.noteShared(listen)
	o.standing = true
	roots := t.decls
	if t == o.start {
		roots = slices.DeleteFunc(slices.Clone(o.program.Start().Roots), func(d *source.Declaration) bool { return !d.File.IsTest() })
	} else {
		t.changed(Listeners, probe.Changed)
	}
	var keys []string
	reach := o.program.Reach(roots...)
	for _, s := range t.sites {
		if facts := o.program.Facts(s.in, &s.Code); reach[s.in] {
			keys = append(keys, facts.Mutable...)
		}
	}
	for _, d := range roots {
		keys = append(keys, o.program.Facts(d, &d.Code).Mutable...)
	}
	for _, key := range keys {
		o.served[key] = true
	}
	for _, other := range o.owners {
		if slices.ContainsFunc(keys, func(key string) bool { return other.writes[key] }) {
			other.changed(Listeners, probe.Changed)
		}
	}
}

// contained reports whether all that an owner changed ends with its process, or is in its own temporary folder.
func (o *observer) contained(t *owner) bool {
	for key := range t.writes {
		if IsFileKey(key) || key == Listeners || key == ScratchFiles {
			return false
		}
	}
	return !o.did(t, source.WritesFiles) || o.did(t, source.MakesTemp) && len(t.borrowed) == 0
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
