package lab

import (
	"context"
	"fmt"
	"time"
)

// Patience is how long a wait lasts unless told otherwise. It is generous because several
// control planes may share two cores; a passing test never spends it.
const Patience = time.Minute

// Wait fails the test unless done reports true within timeout. what completes "waiting for".
func (l *Lab) Wait(what string, timeout time.Duration, done func() bool) {
	l.t.Helper()
	l.Must(poll(l.ctx, what, timeout, func() (bool, error) { return done(), nil }))
}

// poll asks less often as time passes and as asking gets dearer, so that long waits cost little.
func poll(ctx context.Context, what string, timeout time.Duration, done func() (bool, error)) error {
	start := time.Now()
	for {
		asked := time.Now()
		ok, err := done()
		waited, took := time.Since(start), time.Since(asked)
		switch {
		case err != nil:
			return fmt.Errorf("waiting for %s: %w", what, err)
		case ok:
			return nil
		case waited > timeout:
			return fmt.Errorf("gave up waiting for %s after %s", what, timeout)
		case !sleep(ctx, min(5*time.Millisecond+waited/10, max(50*time.Millisecond, min(20*took, time.Second)))):
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
