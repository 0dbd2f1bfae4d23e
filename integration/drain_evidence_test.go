package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp/offramp/integration/internal/lab"
)

// runCNI adds a DaemonSet of the last phase.
func runCNI(l *lab.Lab, options ...lab.Option) *lab.Workload {
	return l.DaemonSet("cni", append(options, lab.TolerateEverything(), lab.NodeCritical(), lab.HostNetwork())...)
}

// runLogShipper adds a DaemonSet of the phase before the CNI's.
func runLogShipper(l *lab.Lab, options ...lab.Option) *lab.Workload {
	return l.DaemonSet("logs", append(options, lab.TolerateEverything(), lab.NodeCritical())...)
}

func evictionOf(pod string) lab.Match {
	m := lab.Evictions()
	m.Name = pod
	return m
}

// stopsOf spans the apps' pods from their signal to their end, however that came.
func stopsOf(on lab.Query, apps ...string) lab.Query {
	return on.App(apps...).Kind(lab.PodSignalled, lab.PodStopped, lab.PodKilled, lab.PodLost)
}

// awaitDrained waits until the nodes' hooks were completed with CONTINUE and their machines are
// off, so that every pod has ended one way or another. It returns the nodes' timeline.
func awaitDrained(l *lab.Lab, nodes ...*lab.Node) lab.Query {
	on := l.Timeline.On(nodes...)
	on.Kind(lab.InstanceTerminated).WaitCount(len(nodes))
	on.Kind(lab.HookCompleted).Where("with CONTINUE", func(e lab.Entry) bool { return e.Result == "CONTINUE" }).WantCount(len(nodes))
	return on
}

// awaitExplanation returns the explanation on the Node once it holds the phrase.
func awaitExplanation(l *lab.Lab, node *lab.Node, phrase string) (text string) {
	l.Wait(fmt.Sprintf("%s to explain %q", node.Name, phrase), lab.Patience, func() bool {
		text = node.Object().Annotations["offramp/status"]
		return strings.Contains(text, phrase)
	})
	return text
}

// wantDrainSummary returns the text of the one summary, which the log and an Event must share.
func wantDrainSummary(t *testing.T, l *lab.Lab, h *lab.Handler, node *lab.Node, outcome string) string {
	t.Helper()
	summaries := func() lab.Logs {
		return h.Logs().On(node).Where(func(line lab.Log) bool { return line.Field("outcome") != "" })
	}
	l.Wait("a summary of "+node.Name, lab.Patience, func() bool { return len(summaries()) > 0 && len(node.Events("DrainFinished")) > 0 })
	l.WaitQueueEmpty()

	logged, events := summaries(), node.Events("DrainFinished")
	if len(logged) != 1 || logged[0].Field("outcome") != outcome {
		t.Errorf("want one summary with outcome %s, got:\n%s", outcome, logged)
	}
	if len(events) != 1 || events[0].Message != logged[0].Msg {
		t.Errorf("want one Event that says %q, got %v", logged[0].Msg, events)
	}
	return logged[0].Msg
}

func wantQuietDrain(t *testing.T, h *lab.Handler, nodes ...*lab.Node) {
	t.Helper()
	if !h.Running() {
		t.Error("the handler has exited")
	}
	if complaints := h.Logs().Complaints(); len(complaints) > 0 {
		t.Errorf("a healthy drain logged:\n%s", complaints)
	}
	for _, node := range nodes {
		if warnings := slices.DeleteFunc(node.Events(), func(e corev1.Event) bool { return e.Type == corev1.EventTypeNormal }); len(warnings) > 0 {
			t.Errorf("a healthy drain left Warnings on %s: %v", node.Name, warnings)
		}
	}
}

// wantNodeOutlivesMachine is for a node with a pod left running: with the Node gone, a second copy could start.
func wantNodeOutlivesMachine(l *lab.Lab, node *lab.Node) {
	on := l.Timeline.On(node)
	on.Kind(lab.NodeDeleted).Wait()
	l.InOrder(on.Kind(lab.HookCompleted), on.Kind(lab.InstanceTerminated), on.Kind(lab.NodeDeleted))
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from %q", phrase, text)
		}
	}
}

// awaitSharedWatches waits for the last calls of start-up: the watches of Nodes, budgets and the handler's own pods.
func awaitSharedWatches(l *lab.Lab, h *lab.Handler) {
	l.Wait("the handler's shared watches", lab.Patience, func() bool {
		return len(l.API.Calls(lab.Match{Verb: lab.Watch, Where: func(c lab.Call) bool { return c.Handler == h }})) >= 3
	})
}
