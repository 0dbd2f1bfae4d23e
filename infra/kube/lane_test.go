package kube

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestACallWaitsForAPlaceAndItsTimeoutStartsThen(t *testing.T) {
	for name, test := range map[string]struct{ held, wait time.Duration }{
		"until the call ahead is answered":    {held: time.Second, wait: time.Second},
		"but not for ever if that call hangs": {held: time.Hour, wait: 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, start := lane{make(chan struct{}, 1), 2 * time.Second}, time.Now()
				_, leave := l.enter(t.Context())
				defer time.AfterFunc(test.held, leave).Stop()

				call, leave := l.enter(t.Context())
				defer leave()
				if waited := time.Since(start); waited != test.wait {
					t.Errorf("waited %s, want %s", waited, test.wait)
				}
				if deadline, _ := call.Deadline(); time.Until(deadline) != callTimeout {
					t.Errorf("the call has %s, want %s", time.Until(deadline), callTimeout)
				}
			})
		})
	}
}

func TestACallThatIsGivenUpInTheQueueTakesNoPlace(t *testing.T) {
	l := lane{make(chan struct{}, 1), time.Hour}
	_, leave := l.enter(t.Context())
	defer leave()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	call, leave := l.enter(ctx)
	leave()
	if call.Err() == nil || len(l.places) != 1 {
		t.Errorf("got error %v and %d places taken, want a cancelled call and the first one's place", call.Err(), len(l.places))
	}
}
