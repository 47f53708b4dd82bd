package sandbox

import (
	"context"
	"os"
	"sync"
)

// A Pool lends boxes to commands that run side by side, and opens one whenever none is idle. It is safe for concurrent use.
type Pool struct {
	options  Options
	weakness string

	mu   sync.Mutex
	idle []*Room
}

// A Room is a box, with the only folder in which its commands can write for good.
type Room struct {
	*Box
	Dir string
}

// OpenPool opens the first box. Each gets a folder of its own inside the shared one, which the caller removes.
func OpenPool(ctx context.Context, o Options) (*Pool, error) {
	p := &Pool{options: o}
	first, err := p.Enter(ctx)
	if err != nil {
		return nil, err
	}
	p.weakness = first.Weakness()
	p.Leave(first)
	return p, nil
}

// Weakness is that of the boxes.
func (p *Pool) Weakness() string { return p.weakness }

// Enter takes a room, until [Pool.Leave].
func (p *Pool) Enter(ctx context.Context) (r *Room, err error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		r, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if r != nil {
		return r, nil
	}
	o := p.options
	if o.Shared, err = os.MkdirTemp(o.Shared, "box"); err != nil {
		return nil, err
	}
	box, err := Open(context.WithoutCancel(ctx), o)
	return &Room{box, o.Shared}, err
}

// Leave gives a room back.
func (p *Pool) Leave(r *Room) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, r)
}

// Close ends the boxes, once all have been given back.
func (p *Pool) Close() {
	for _, r := range p.idle {
		_ = r.Close() // its files go with the shared folder
	}
}
