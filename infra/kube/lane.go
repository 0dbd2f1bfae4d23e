package kube

import (
	"context"
	"sync"
	"time"
)

// A lane bounds the calls of one kind that are in flight, so that a large burst queues here rather
// than timing out at the API server. Each kind has its own: a cordon never waits behind evictions.
type lane struct {
	places chan struct{}
	// stay is the longest that a call keeps its place, so that a few that hang cannot hold up the rest.
	stay time.Duration
}

type lanes struct {
	nodes, pods, podEvents, scans lane
}

func newLanes() lanes {
	of := func(width int, stay time.Duration) lane { return lane{make(chan struct{}, width), stay} }
	return lanes{
		// Together, about what a default API server runs at once for one client. Wider ones only time out more.
		nodes: of(32, 5*time.Second),
		pods:  of(64, 5*time.Second),
		// Narrow, so that a busy server spends its time on the drains.
		podEvents: of(2, 2*time.Second),
		scans:     of(4, callTimeout),
	}
}

// enter waits for a place, and only then starts the call's timeout. If ctx ends first, so does the call.
func (l lane) enter(ctx context.Context) (call context.Context, leave func()) {
	select {
	case l.places <- struct{}{}:
	case <-ctx.Done():
		return ctx, func() {}
	}
	free := sync.OnceFunc(func() { <-l.places })
	overstay := time.AfterFunc(l.stay, free)
	call, cancel := context.WithTimeout(ctx, callTimeout)
	return call, func() {
		cancel()
		overstay.Stop()
		free()
	}
}
