package integration_test

import (
	"testing"

	"github.com/offramp/offramp/integration/internal/awslab"
	"github.com/offramp/offramp/integration/internal/lab"
)

// cachedLooks are the live looks that the API server may answer from its cache.
func cachedLooks() lab.Match {
	return lab.Match{Verb: lab.List, Resource: "pods", Where: func(c lab.Call) bool { return c.Query.Get("resourceVersionMatch") == "NotOlderThan" }}
}

func TestOneBlockedNodeDoesNotHoldUpNineteenOthers(t *testing.T) {
	l := newLab(t)
	leaving, _ := l.Nodes(20), l.Node()
	blocked, others := leaving[0], leaving[1:]
	stuck := l.Deployment("stuck", lab.On(blocked)).Budget(lab.MaxUnavailable(0))
	l.Deployment("web", lab.On(others...))
	h := l.Serve()
	l.ScaleIn(leaving...)

	on := awaitDrained(l, others...)
	t.Logf("nineteen nodes were released in %s", on.Kind(lab.HookCompleted).Last().At.Sub(on.Kind(lab.HookStarted).First().At))
	on.Kind(lab.PodStopped).WantCount(len(others))
	on.Kind(lab.NodeDeleted).WantCount(len(others))
	if cached := l.API.Calls(cachedLooks()); len(cached) < len(others)/2 {
		t.Errorf("only %d last looks of the burst spared the API server from reading all of etcd", len(cached))
	}
	l.Timeline.On(blocked).Kind(lab.PodSignalled, lab.HookCompleted).WantCount(0)
	l.Wait("only the blocked node's message to be left", lab.Patience, func() bool { return len(l.Queue.Messages()) == 1 })

	stuck.DeleteBudget()
	awaitDrained(l, blocked)
	l.WaitQueueEmpty()
	wantQuietDrain(t, h, leaving...)
}

func TestNoPodMovesToANodeThatLeavesInTheSameBurst(t *testing.T) {
	for name, burst := range map[string]struct{ handlers, prompt, late int }{
		"every event arrives":           {handlers: 1, prompt: 5},
		"two replicas share the events": {handlers: 2, prompt: 5},
		"all but one event is lost":     {handlers: 1, prompt: 1},
		"all but one event is late":     {handlers: 1, prompt: 1, late: 4},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			leaving := l.Nodes(5) // None stays, so one that is cordoned late is sure to get a pod.
			web := l.Deployment("web", lab.On(leaving...), lab.Replicas(10))
			var handlers []*lab.Handler
			for range burst.handlers {
				h := l.Serve()
				// The sweep at start-up must not be what finds the burst.
				l.Wait("the first sweep", lab.Patience, func() bool { return h.Metric("offramp_last_sweep_timestamp_seconds") > 0 })
				handlers = append(handlers, h)
			}
			deliver := func(actions []awslab.Action) {
				for _, action := range actions {
					l.Queue.Send(action.Body(awslab.EventBridge))
				}
			}
			actions := l.ScaleInWith(awslab.ScaleIn{Lose: true}, leaving...)
			deliver(actions[:burst.prompt])
			l.Timeline.Kind(lab.PodSignalled).Wait()
			deliver(actions[burst.prompt:][:burst.late])

			on := awaitDrained(l, leaving...)
			l.InOrder(on.Kind(lab.NodeCordoned), on.Kind(lab.PodSignalled))
			l.Node()
			web.WaitReady()
			on.Kind(lab.PodBound).WantCount(10)
			on.Kind(lab.PodStopped).WantCount(10)
			l.WaitQueueEmpty()
			for _, h := range handlers {
				wantQuietDrain(t, h, leaving...)
			}
		})
	}
}
