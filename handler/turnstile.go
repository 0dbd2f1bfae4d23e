package handler

import (
	"context"
	"sync"
	"time"
)

const (
	// startsAtOnce keeps the API server busy. More would only wait, holding watches, memory and plans that grow old.
	startsAtOnce = 12
	// startLimit keeps starts that hang from holding up the rest.
	startLimit = 10 * time.Second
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
