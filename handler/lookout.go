package handler

import (
	"context"
	"time"

	"github.com/offramp/offramp/pkg/event"
)

// lookoutLimit is the longest that evictions wait for AWS to list the rest of a burst.
const lookoutLimit = 3 * time.Second

// lookout is guarded by the handler's lock.
type lookout struct {
	// waiting are the drains that need a sweep to show them the rest of their burst.
	waiting []watcher
	looking bool
	// seen are the instances that the last sweep found waiting, and seenAt is when.
	seen   map[string]bool
	seenAt time.Time
}

type watcher struct {
	instance string
	arrived  func()
}

// lookAround keeps the gate closed until a sweep has run. The rest of a burst may still be
// in the queue, with another replica, or lost, but the groups show all of it.
func (h *handler) lookAround(ctx context.Context, instance string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := &h.lookout
	if l.knows(instance) {
		return
	}
	arrived := h.gate.expect()
	time.AfterFunc(lookoutLimit, arrived)
	if l.waiting = append(l.waiting, watcher{instance, arrived}); l.looking {
		return // it shares the next sweep
	}
	l.looking = true
	h.work.Go(func() {
		for watchers := h.takeWatchers(); len(watchers) > 0; watchers = h.takeWatchers() {
			// The timed sweep reports a failure. An invocation leaves other nodes' drains to their own messages.
			_ = h.sweepGroups(ctx, h.brief)
			for _, w := range watchers {
				w.arrived()
			}
		}
	})
}

// knows reports whether a sweep has just shown the instance, and so its burst too.
func (l *lookout) knows(instance string) bool {
	return l.seen[instance] && time.Since(l.seenAt) < lookoutLimit
}

// takeWatchers returns those that still need a sweep, and lets the others go.
func (h *handler) takeWatchers() (left []watcher) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := &h.lookout
	for _, w := range l.waiting {
		if l.knows(w.instance) {
			w.arrived()
		} else {
			left = append(left, w)
		}
	}
	l.waiting, l.looking = nil, len(left) > 0
	return left
}

func (h *handler) saw(notices []event.Notice) {
	seen := map[string]bool{}
	for _, n := range notices {
		seen[n.Instance] = true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lookout.seen, h.lookout.seenAt = seen, time.Now()
}
