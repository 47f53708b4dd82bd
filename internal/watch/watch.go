// Package watch runs tests again whenever the files that they depend on change.
//
// The promise: a change of content leads to a run that sees it, and tests that write in the tree
// cannot keep runs going for ever. The system does not say who wrote a file, so a change during a
// run is judged by what changed. An edit to existing source is taken for the user's, and cancels
// the run. Anything else waits for the run to end. A file that changes during run after run is
// taken for the tests' own, with a notice, until it changes between runs.
package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/impact"
)

const (
	// Events are acted on once none has come for quiet, or once the first has waited for longest.
	quiet   = 50 * time.Millisecond
	longest = time.Second

	// How many runs one file may cancel with no pause between them: any source, and source that the
	// user is known to edit. Past that, its changes wait for the run to end.
	cancels, cancelsByUser = 4, 20

	// followUps is how many runs in a row may be started by changes that waited for the run before.
	followUps = 2
)

// A Tester does the runs, and tells the user of them. Calls come one at a time.
type Tester interface {
	// Open selects tests, given the files that changed. It returns nil if there is no session to run.
	Open(ctx context.Context, changed []string) *impact.Session

	// Run runs them.
	Run(ctx context.Context, session *impact.Session)

	// Waiting says that no run is due, and which files have just been taken for the tests' own.
	Waiting(ignored []string)
}

type loop struct {
	tree
	tester Tester
	reads  func(file string) bool

	noted   map[string]bool // paths that events named, not looked at yet
	since   time.Time       // of the first such event
	settled *time.Timer

	streak  map[string]int  // how many runs each file has cancelled since the last pause
	byUser  map[string]bool // it has changed between runs
	byTests map[string]bool
}

// Run tests now and after every change, until ctx ends. Store is the folder of winnow's store.
func Run(ctx context.Context, dir, store string, tester Tester) (err error) {
	watcher, err := fsnotify.NewBufferedWatcher(1024)
	if err != nil {
		return fmt.Errorf("cannot watch files: %w", err)
	}
	defer func() { err = errors.Join(err, watcher.Close()) }()
	l := &loop{
		tree:   newTree(watcher, store),
		tester: tester, noted: map[string]bool{}, settled: time.NewTimer(quiet),
		streak: map[string]int{}, byUser: map[string]bool{}, byTests: map[string]bool{},
	}
	err = l.add(moduleOf(dir))
	var changed []string
	for followed := 0; err == nil && ctx.Err() == nil; {
		var cancelled bool
		changed, cancelled, err = l.test(ctx, changed)
		switch {
		case err != nil || ctx.Err() != nil || cancelled:
		case len(changed) > 0 && followed < followUps:
			followed++
		default:
			followed = 0
			for _, path := range changed {
				l.byTests[path] = true
			}
			clear(l.streak)
			tester.Waiting(changed)
			changed, err = l.wait(ctx)
		}
	}
	return err
}

// test does one run, and returns the files that matter and have changed since it began.
func (l *loop) test(parent context.Context, cause []string) (changed []string, cancelled bool, err error) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	var session *impact.Session
	opened, over := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(over)
		session = l.tester.Open(ctx, cause)
		if close(opened); session != nil {
			l.tester.Run(ctx, session)
		}
	}()
	defer func() { cancel(); <-over }()

	r := &run{loop: l, cancel: cancel, atStart: map[string]digest.Sum{}, edits: map[string]bool{}}
	if err = r.look(opened); err == nil && session != nil {
		err = l.follow(session)
	}
	if err == nil {
		err = r.look(over)
	}
	if err == nil {
		// What the tests wrote last is still on its way.
		late, stop := context.WithTimeout(parent, quiet)
		defer stop()
		err = r.look(late.Done())
	}
	if err != nil {
		return nil, false, err
	}

	l.reads, cancelled = nil, len(r.edits) > 0
	if session != nil && ctx.Err() == nil {
		l.reads = session.Reads()
	}
	for path, sum := range r.atStart {
		if r.edits[path] || sum != l.files[path] && !l.byTests[path] && l.matters(path) {
			changed = append(changed, path)
		}
	}
	slices.Sort(changed)
	return changed, cancelled, nil
}

// A run is what has changed in the tree since some tests set out.
type run struct {
	*loop
	cancel  func()
	atStart map[string]digest.Sum
	edits   map[string]bool // the files that cancelled it
}

func (r *run) look(until <-chan struct{}) error {
	for {
		was, ended, err := r.next(until)
		for path, sum := range was {
			if _, known := r.atStart[path]; !known {
				r.atStart[path] = sum
			}
			if r.atStart[path] != 0 && !r.edits[path] && r.mayCancel(path) {
				r.edits[path] = true
				r.streak[path]++
				r.cancel()
			}
		}
		if ended || err != nil {
			return err
		}
	}
}

func (l *loop) mayCancel(path string) bool {
	return l.isSource(path) && !l.byTests[path] && (l.streak[path] < cancels || l.byUser[path] && l.streak[path] < cancelsByUser)
}

func (l *loop) matters(path string) bool { return l.reads == nil || l.isSource(path) || l.reads(path) }

// follow watches the modules and packages that a session builds from.
func (l *loop) follow(session *impact.Session) error {
	var errs []error
	for _, dir := range session.Tree.ModuleDirs() {
		errs = append(errs, l.add(dir))
	}
	for p := range session.Tree.Packages {
		if p.Local {
			errs = append(errs, l.add(p.Dir))
		}
	}
	if work := session.Tool.Env["GOWORK"]; work != "" && work != "off" {
		errs = append(errs, l.addLone(work))
	}
	return errors.Join(errs...)
}

// wait returns once a file that matters has changed, or ctx has ended.
func (l *loop) wait(ctx context.Context) (changed []string, err error) {
	for len(changed) == 0 {
		was, ended, err := l.next(ctx.Done())
		if ended || err != nil {
			return nil, err
		}
		for path := range was {
			if delete(l.byTests, path); l.matters(path) {
				l.byUser[path], changed = true, append(changed, path)
			}
		}
	}
	slices.Sort(changed)
	return changed, nil
}

// next waits for events to settle, or for until, and returns what [tree.refresh] makes of them.
func (l *loop) next(until <-chan struct{}) (was map[string]digest.Sum, ended bool, err error) {
	for {
		select {
		case event := <-l.watcher.Events:
			l.note(event.Name)
			continue
		case <-l.watcher.Errors: //nolint:errcheck // whatever went wrong, looking again makes up for it
			// Events were lost, as when a branch switch overflows the system's queue.
			l.note(append(slices.Clone(l.roots), l.lone)...)
			continue
		case <-l.settled.C:
		case <-until:
			ended = true
		}
		if len(l.noted) > 0 {
			was, err = l.refresh(l.noted)
			clear(l.noted)
		}
		return was, ended, err
	}
}

func (l *loop) note(paths ...string) {
	for _, path := range paths {
		if path == "" || !l.covers(path) {
			continue
		}
		if len(l.noted) == 0 {
			l.since = time.Now()
		}
		l.noted[path] = true
		l.settled.Reset(min(quiet, longest-time.Since(l.since)))
	}
}
