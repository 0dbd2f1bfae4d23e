// Package lane bounds how many of something happen at once.
package lane

import (
	"context"
	"sync"
	"time"
)

// Lane is a semaphore that takes a place back after a while, so that a few who hang cannot hold up the rest.
type Lane struct {
	places chan struct{}
	stay   time.Duration
}

// New returns a lane of so many places, each kept for at most stay.
func New(width int, stay time.Duration) Lane {
	return Lane{make(chan struct{}, width), stay}
}

// Enter waits for a place, or for ctx to end. Calling leave again does nothing.
func (l Lane) Enter(ctx context.Context) (leave func()) {
	select {
	case l.places <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-l.places })
	overstay := time.AfterFunc(l.stay, free)
	return func() {
		overstay.Stop()
		free()
	}
}
