package termination

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/offramp/offramp/pkg/event"
)

func TestWithoutKubernetesADeadlineComesOnlyFromARecordThatIsAboutTheHook(t *testing.T) {
	for name, test := range map[string]struct{ read, deadline, giveUp time.Duration }{
		"read since the hook began": {read: time.Second, deadline: 5 * time.Minute, giveUp: 5 * time.Minute},
		"read before it":            {read: -time.Second, deadline: 5 * time.Minute, giveUp: time.Hour},
		"expired before it":         {read: time.Second, deadline: -time.Minute, giveUp: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				term := New(Options{Watcher: blindWatcher{}, Log: zap.NewNop(), DrainTimeout: time.Hour}, "i-0abc")
				term.record, term.seen = record{Version: recordVersion, Deadline: began.Add(test.deadline)}, began.Add(test.read)
				term.Add(event.Notice{Time: began, Hook: event.Hook{Group: "g", Name: "offramp"}})
				if got := term.giveUpAt().Sub(began); got != test.giveUp {
					t.Errorf("gives up after %s, want %s", got, test.giveUp)
				}
			})
		})
	}
}
