package handler

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/offramp/offramp/pkg/event"
)

const (
	// startsAtOnce keeps the API server busy. More would only wait, holding watches, memory and plans that grow old.
	startsAtOnce = 12
	// startLimit keeps starts that hang from holding up the rest.
	startLimit = 10 * time.Second
	// longestTurn is well within the global timeout of the shortest hook.
	longestTurn = 10 * time.Minute
)

// turnstile lets the drains of a burst take their first evictions a few at a time. It is left as soon as
// those are answered, so a drain that a budget blocks is in nobody's way.
type turnstile chan struct{}

// enter waits for a turn, unless urgent fires. Calling leave again does nothing.
func (t turnstile) enter(ctx context.Context, urgent <-chan struct{}) (leave func()) {
	select {
	case t <- struct{}{}:
		leave = sync.OnceFunc(func() { <-t })
		time.AfterFunc(startLimit, leave)
		return leave
	case <-urgent:
	case <-ctx.Done():
	}
	return func() {}
}

// awaitTurn holds a cordoned node's evictions back for the rest of its burst. Its deadline runs meanwhile.
func (h *handler) awaitTurn(ctx context.Context, j *job) (started func()) {
	patience := min(h.Termination.DrainTimeout/4, longestTurn)
	if len(j.urgent) > 0 {
		patience = burstLimit
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	h.gate.wait(ctx)
	return h.starts.enter(ctx, j.urgent)
}

// isUrgent reports whether the machine may go whatever its hooks say.
func isUrgent(n event.Notice) bool {
	return !slices.Contains([]event.Cause{event.TerminatingHook, event.WarmPool, event.RootVolume, event.Launch}, n.Cause)
}

// hurry lets the instance's job, if there is one, out of the queue.
func (h *handler) hurry(instance string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if j := h.jobs[jobKey{instance: instance}]; j != nil {
		nudge(j.urgent)
	}
}
