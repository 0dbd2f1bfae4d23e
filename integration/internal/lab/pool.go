package lab

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/offramp/offramp/integration/internal/programs"
)

// Pool lends control planes to labs, one lab at a time each: a handler sees every Node of its
// cluster. A start costs seconds of every core, so the pool grows only on demand.
type Pool struct {
	dir         *scratch
	executables executables
	manifests   []byte
	// bootstrap builds the Lambda when a test first needs it.
	bootstrap func() (path string, err error)

	seats    chan struct{} // One per lab that is open.
	starting chan struct{} // Held during a start: two at once would both be late.
	idle     chan *controlPlane

	mu  sync.Mutex
	all []*controlPlane
}

// NewPool builds offramp and finds the control plane's programs. At most size labs are open at once.
func NewPool(ctx context.Context, size int) (*Pool, error) {
	dir, err := newScratch(os.TempDir()) // Memory-backed storage may forbid executables.
	if err != nil {
		return nil, err
	}
	p := &Pool{
		dir:      dir,
		seats:    make(chan struct{}, size),
		starting: make(chan struct{}, 1),
		idle:     make(chan *controlPlane, size),
	}
	p.bootstrap = sync.OnceValues(func() (string, error) {
		return dir.file("bootstrap"), build(ctx, "offramp-lambda", dir.file("bootstrap"))
	})
	if err := p.prepare(ctx); err != nil {
		return nil, errors.Join(err, dir.remove())
	}
	return p, nil
}

func (p *Pool) prepare(ctx context.Context) (err error) {
	for _, program := range []struct {
		name string
		path *string
	}{
		{"etcd", &p.executables.etcd},
		{"kube-apiserver", &p.executables.apiServer},
		{"kube-controller-manager", &p.executables.controllers},
		{"kube-scheduler", &p.executables.scheduler},
	} {
		if *program.path, err = programs.Find(ctx, program.name); err != nil {
			return err
		}
	}
	if err := build(ctx, "offramp", p.Binary()); err != nil {
		return err
	}
	p.manifests, err = printManifests(ctx, p.Binary())
	return err
}

// Binary is the path of the built offramp.
func (p *Pool) Binary() string { return p.dir.file("offramp") }

// Close stops every control plane and removes every file.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.dir.remove()
	for _, plane := range p.all {
		err = errors.Join(err, plane.stop())
	}
	p.all = nil
	return err
}

func (p *Pool) acquire(ctx context.Context, s settings) (plane *controlPlane, err error) {
	select {
	case p.seats <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	switch {
	case s.bare:
		plane, err = p.startInTurn(ctx, nil)
	case s.disposable:
		plane, err = p.startInTurn(ctx, p.manifests)
	default:
		plane, err = p.idleOrNew(ctx)
	}
	if err != nil {
		<-p.seats
	}
	return plane, err
}

func (p *Pool) idleOrNew(ctx context.Context) (*controlPlane, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case plane := <-p.idle:
		return plane, nil
	case p.starting <- struct{}{}:
		defer func() { <-p.starting }()
	}
	select {
	case plane := <-p.idle: // Both were ready, and select chose at random.
		return plane, nil
	default:
	}
	return p.start(ctx, p.manifests)
}

func (p *Pool) startInTurn(ctx context.Context, manifests []byte) (*controlPlane, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case p.starting <- struct{}{}:
		defer func() { <-p.starting }()
	}
	return p.start(ctx, manifests)
}

func (p *Pool) start(ctx context.Context, manifests []byte) (*controlPlane, error) {
	plane, err := startControlPlane(ctx, p.executables, manifests)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.all = append(p.all, plane)
	return plane, nil
}

// release resets a control plane for the next lab, or discards one that is disposable or cannot be reset.
func (p *Pool) release(ctx context.Context, plane *controlPlane, disposable bool) (err error) {
	defer func() { <-p.seats }()
	if !disposable {
		if err = plane.reset(ctx); err == nil {
			p.idle <- plane
			return nil
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.all = slices.DeleteFunc(p.all, func(other *controlPlane) bool { return other == plane })
	return errors.Join(err, plane.stop())
}
