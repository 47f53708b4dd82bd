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
			o.toOthers = cmp.Or(o.toOthers, &u)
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
