package termination

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp/offramp/internal/marks"
	"github.com/offramp/offramp/pkg/drain"
	"github.com/offramp/offramp/pkg/event"
)

// This file is what a driver, an adapter or an agent of one's own needs of a Node's marks.

// RecordAnnotation holds, as JSON, what a termination cannot work out again.
const RecordAnnotation = marks.RecordAnnotation

// InstanceOf returns the instance id in the Node's providerID, or for want of one in its record, or "".
func InstanceOf(node *corev1.Node) string { return marks.Instance(node) }

// SameMarks reports whether two copies of a Node agree on everything that offramp writes.
func SameMarks(a, b *corev1.Node) bool { return marks.Same(a, b) }

// HasMarks reports whether Restore could find anything to remove from the Node.
func HasMarks(node *corev1.Node) bool { return marks.Traces(node) }

// IsLeaving reports whether the Node may have a Departure.
func IsLeaving(node *corev1.Node) bool { return marks.Leaving(node) }

// SetsOf returns the sets that the Node is in.
func SetsOf(node *corev1.Node) (sets []Set) {
	if InstanceOf(node) == "" {
		return nil
	}
	if marks.Urgent(node) {
		sets = append(sets, Urgent)
	}
	if marks.Recorded(node) || marks.Advised(node) || marks.SaysDrain(node) || len(sets) > 0 {
		sets = append(sets, Marked)
	}
	switch {
	case node.DeletionTimestamp != nil:
	case marks.Guarded(node):
		sets = append(sets, Guarded)
	case !marks.Recorded(node):
		sets = append(sets, Unguarded)
	}
	return sets
}

// Waits returns a Node's places in the lines for overriding budgets.
func Waits(node *corev1.Node) []drain.Wait { return marks.Waits(node) }

// Resume returns the notices that take up whatever a Node in the Marked set carries.
func Resume(node *corev1.Node) ([]event.Notice, error) { return marks.Resume(node, time.Now()) }

// WithGuard returns a copy of the Node with or without the deletion guard.
func WithGuard(node *corev1.Node, guarded bool) *corev1.Node {
	return marks.Edit(node.DeepCopy(), func(n *marks.Node) { n.Guard(guarded) })
}

// WithShutdown returns a copy of the Node that asks for a drain by the given time.
func WithShutdown(node *corev1.Node, until time.Time) (*corev1.Node, error) {
	_, err := until.MarshalText()
	return marks.Edit(node.DeepCopy(), func(n *marks.Node) { n.AnnounceShutdown(until) }), err
}

// ShutdownProgress reports whether a handler has taken up the Node's shutdown, and whether it has finished.
func ShutdownProgress(node *corev1.Node) (answered, drained bool) {
	return marks.ShutdownProgress(node)
}

// WithoutShutdown returns a copy of the Node for a machine that is running, in the given boot.
// If it has rebooted since a drain that it was meant to return from, that drain is undone.
func WithoutShutdown(node *corev1.Node, runningBoot string) *corev1.Node {
	return marks.Edit(node.DeepCopy(), func(n *marks.Node) { n.EndShutdown(runningBoot, time.Now()) })
}
