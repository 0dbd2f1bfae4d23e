package integration_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp/offramp/integration/internal/awslab"
	"github.com/offramp/offramp/integration/internal/lab"
)

func TestAPodThatABudgetNeverReleasesIsDeletedInTimeToGetItsGracePeriod(t *testing.T) {
	const timeout, grace = 20 * time.Second, 4 * time.Second
	l := newLab(t)
	leaving, _ := l.Node(), l.Node()
	runCNI(l, lab.Grace(time.Second))
	l.Deployment("web", lab.On(leaving), lab.Grace(grace), lab.StopTime(3*time.Second)).
		Budget(lab.MaxUnavailable(0), lab.BudgetName("never"))
	h := l.Serve("OFFRAMP_DRAIN_TIMEOUT=" + timeout.String())
	l.ScaleIn(leaving)
	awaitExplanation(l, leaving, "budget default/never, which allows no disruption")

	on := awaitDrained(l, leaving)
	l.InOrder(stopsOf(on, "web"), stopsOf(on, "cni"), on.Kind(lab.NodeDeleted), on.Kind(lab.HookCompleted))
	on.Kind(lab.PodStopped).WantCount(2)
	signal := on.App("web").Kind(lab.PodSignalled).First()
	if signal.Grace != grace {
		t.Errorf("the pod got %s of grace, want %s", signal.Grace, grace)
	}
	wantSecondHalfOfDrain(t, on, signal, timeout)
	wantReleasedByDeadline(t, on, timeout)

	awaitNodeEvent(l, leaving, "PodForced")
	if events := leaving.Events("PodForced"); len(events) != 1 || events[0].Type != corev1.EventTypeWarning {
		t.Errorf("want one Warning about the override, got %v", events)
	} else {
		wantPhrases(t, events[0].Message, "budget default/never", signal.Pod)
	}
	if lines := h.Logs().Level("warn").Containing("Overrode budget default/never"); len(lines) != 1 {
		t.Errorf("want one warning about the override, got:\n%s", lines)
	}
	wantPhrases(t, wantDrainSummary(t, l, h, leaving, "forced"), "Pods evicted: 1, forced: 1")
	if forced := h.Metric("offramp_pods_forced_total"); forced != 1 {
		t.Errorf("offramp_pods_forced_total: got %v, want 1", forced)
	}
}

func TestDaemonsStillStopLastAndGetTimeWhenAnAppWouldOutlastTheDeadline(t *testing.T) {
	const timeout = 24 * time.Second
	l := newLab(t)
	leaving, _ := l.Node(), l.Node()
	runCNI(l, lab.StopTime(500*time.Millisecond))
	runLogShipper(l, lab.StopTime(500*time.Millisecond))
	l.Deployment("slow", lab.On(leaving), lab.Grace(150*time.Second), lab.StopTime(120*time.Second))
	l.Serve("OFFRAMP_DRAIN_TIMEOUT=" + timeout.String())
	l.ScaleIn(leaving)

	on := awaitDrained(l, leaving)
	l.InOrder(stopsOf(on, "slow"), stopsOf(on, "logs"), stopsOf(on, "cni"), on.Kind(lab.NodeDeleted), on.Kind(lab.HookCompleted))
	on.App("logs", "cni").Kind(lab.PodStopped).WantCount(2)
	if had := on.App("slow").Kind(lab.PodKilled).First().At.Sub(on.App("slow").Kind(lab.PodSignalled).First().At); had < timeout/2 {
		t.Errorf("the app had %s to stop, want most of the %s", had, timeout)
	}
	wantReleasedByDeadline(t, on, timeout)
}

func TestMembersOfAQuorumOnSeveralNodesAreForcedOneAtATime(t *testing.T) {
	const timeout = 30 * time.Second
	l := newLab(t)
	leaving, _ := l.Nodes(3), l.Node()
	l.StatefulSet("quorum", lab.On(leaving...), lab.Grace(2*time.Second), lab.StopTime(1500*time.Millisecond)).Budget(lab.MaxUnavailable(0))
	l.Serve("OFFRAMP_DRAIN_TIMEOUT=" + timeout.String())
	l.Serve("OFFRAMP_DRAIN_TIMEOUT=" + timeout.String())
	l.ScaleIn(leaving...)

	on := awaitDrained(l, leaving...)
	on.Kind(lab.PodStopped).WantCount(3)
	var members []lab.Query
	for _, signal := range on.Kind(lab.PodSignalled).All() {
		t.Logf("%s after %s", signal, signal.At.Sub(on.Kind(lab.HookStarted).First().At).Round(time.Millisecond))
		wantSecondHalfOfDrain(t, on, signal, timeout)
		members = append(members, stopsOf(on, "quorum").Where(signal.Pod, func(e lab.Entry) bool { return e.UID == signal.UID }))
	}
	l.InOrder(members...)
	for _, node := range leaving {
		wantReleasedByDeadline(t, l.Timeline.On(node), timeout)
		awaitNodeEvent(l, node, "PodForced")
		if events := node.Events("PodForced"); len(events) != 1 {
			t.Errorf("want one Warning on %s, got %v", node.Name, events)
		}
	}
}

func TestStrictBudgetsAreKeptUntilTheHookIsAboutToEnd(t *testing.T) {
	const global = 24 * time.Second
	l := newLab(t, lab.Hooks(awslab.Hook{Name: lab.HookName, Heartbeat: 12 * time.Second, Global: global}))
	leaving, _ := l.Node(), l.Node()
	l.Deployment("web", lab.On(leaving), lab.Grace(2*time.Second)).Budget(lab.MaxUnavailable(0))
	h := l.Serve("OFFRAMP_DRAIN_TIMEOUT=5s", "OFFRAMP_STRICT_BUDGETS=true")
	l.ScaleIn(leaving)

	on := awaitDrained(l, leaving)
	wantSecondHalfOfDrain(t, on, on.Kind(lab.PodSignalled).First(), global)
	l.InOrder(on.Kind(lab.PodStopped), on.Kind(lab.NodeDeleted), on.Kind(lab.HookCompleted))
	wantDrainSummary(t, l, h, leaving, "forced")
}

func wantSecondHalfOfDrain(t *testing.T, on lab.Query, e lab.Entry, timeout time.Duration) {
	t.Helper()
	if after := e.At.Sub(on.Kind(lab.HookStarted).First().At); after < timeout/2 {
		t.Errorf("%q came after %s, before half of the %s had passed", e, after, timeout)
	}
}

func wantReleasedByDeadline(t *testing.T, on lab.Query, timeout time.Duration) {
	t.Helper()
	// The Node is deleted and the hook completed after the deadline, if the pods took all of it.
	const closing = 3 * time.Second
	if took := on.Kind(lab.HookCompleted).First().At.Sub(on.Kind(lab.NodeCordoned).First().At); took > timeout+closing {
		t.Errorf("the drain took %s, with a timeout of %s", took, timeout)
	}
}
