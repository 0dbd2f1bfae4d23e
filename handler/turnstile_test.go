package handler

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestADrainWaitsForItsTurnToStart(t *testing.T) {
	for name, test := range map[string]struct {
		held, wait time.Duration
		urgent     bool
	}{
		"until the one ahead has started":    {held: time.Second, wait: time.Second},
		"but not for ever if that one hangs": {held: time.Hour, wait: startLimit},
		"unless no hook holds its machine":   {held: time.Hour, urgent: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				starts, urgent, began := make(turnstile, 1), make(chan struct{}, 1), time.Now()
				defer time.AfterFunc(test.held, starts.enter(t.Context(), nil)).Stop()
				if test.urgent {
					nudge(urgent)
				}
				starts.enter(t.Context(), urgent)()
				if waited := time.Since(began); waited != test.wait {
					t.Errorf("waited %s, want %s", waited, test.wait)
				}
			})
		})
	}
}

func TestAQueueNeverTakesMoreThanAQuarterOfTheDrainTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, began := &handler{starts: make(turnstile)}, time.Now() // No turn ever comes.
		h.Termination.DrainTimeout = 4 * time.Minute
		h.awaitTurn(t.Context(), &job{})()
		if waited := time.Since(began); waited != time.Minute {
			t.Errorf("waited %s, want a minute", waited)
		}
	})
}
