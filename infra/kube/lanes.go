package kube

import (
	"context"
	"time"

	"github.com/offramp/offramp/internal/lane"
)

// lanes bound the calls in flight, so that a large burst queues here rather than timing out at
// the API server. Each kind has its own: a cordon never waits behind evictions.
type lanes struct {
	nodes, pods, deletions, nodeEvents, podEvents, scans lane.Lane
}

func newLanes() lanes {
	return lanes{
		// Together, about what a default API server runs at once for one client. Wider ones only time out more.
		nodes: lane.New(32, 5*time.Second),
		pods:  lane.New(64, 5*time.Second),
		// A deletion is the last resort, and never waits behind evictions that hang.
		deletions: lane.New(32, 5*time.Second),
		// A drain is kept in memory until its last Event is answered, so these must keep up.
		nodeEvents: lane.New(16, 2*time.Second),
		// Narrow, so that a busy server spends its time on the drains.
		podEvents: lane.New(1, 2*time.Second),
		scans:     lane.New(4, callTimeout),
	}
}

// enter waits for a place, and only then starts the call's timeout.
func enter(ctx context.Context, l lane.Lane) (call context.Context, leave func()) {
	return enterFor(ctx, l, callTimeout)
}

func enterFor(ctx context.Context, l lane.Lane, timeout time.Duration) (call context.Context, leave func()) {
	free := l.Enter(ctx)
	call, cancel := context.WithTimeout(ctx, timeout)
	return call, func() {
		cancel()
		free()
	}
}
