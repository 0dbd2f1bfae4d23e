package termination

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// unreachableAfter is how long a Node may be Ready=Unknown before nothing more is expected of it.
	unreachableAfter = 2 * time.Minute
	// stateLag is how long EC2's answers may trail its events.
	stateLag = 10 * time.Second
)

// machine is the last that AWS said of the instance. It is zero on the usual path, which never asks.
type machine struct {
	Machine
	err error
	// since is when its Power was first seen; next is when to ask again.
	since, next time.Time
}

// dead is only ever EC2's word: never a Node that is not ready, or a lookup that failed.
func (m machine) dead() bool {
	return m.err == nil && (m.Power == Terminated || m.Power == Stopped)
}

func (m Machine) startedAfter(t time.Time) bool {
	return m.Launched.After(t.Add(time.Second)) // an event's time is rounded down
}

func (t *Termination) needsLookup(held bool) bool {
	ready, _ := readiness(t.node)
	doubted := ready != corev1.ConditionTrue || t.unconfirmed
	switch {
	case t.announced(), t.record.Unheld:
		return true
	case t.record.Abandoned, t.record.Cause == manual && t.holds.first().Cause == "":
		return false
	case held, t.record.Cause == kopsRoll, t.node.DeletionTimestamp != nil && isGuarded(t.node):
		return doubted
	default:
		return t.record.exists() || t.holds.first().Cause != ""
	}
}

// lookUp asks less and less often while nothing changes. A notice or a reboot makes it ask at once.
func (t *Termination) lookUp(ctx context.Context, needed bool) error {
	m := &t.machine
	if !needed {
		*m = machine{}
		return nil
	}
	if time.Now().Before(m.next) {
		return m.err
	}

	answer, err := t.opts.Fleet.Machine(ctx, t.instance)
	if m.since.IsZero() || err == nil && answer.Power != m.Power {
		m.since = time.Now()
	}
	if answer.Power != "" || err == nil {
		m.Machine = answer
	}
	m.err = err
	m.next = time.Now().Add(min(max(time.Since(m.since)/4, time.Second), time.Minute))
	return err
}

// nextLook returns until, or sooner if something will fall due that no watch reports.
func (t *Termination) nextLook(until time.Time) time.Time {
	due := []time.Time{t.machine.next, t.routes.next, t.unreachableAt()}
	if t.record.Cause == kopsRoll {
		due = append(due, t.kopsExpiry())
	}
	for _, at := range due {
		if at.After(time.Now()) {
			until = earliest(until, at)
		}
	}
	if t.unconfirmed && t.machine.next.IsZero() && t.named == "" {
		return time.Now()
	}
	return until
}

// unreachableAt is when the Node will have been silent for too long, or zero if it is not silent.
func (t *Termination) unreachableAt() time.Time {
	if ready, since := readiness(t.node); ready == corev1.ConditionUnknown {
		return since.Add(unreachableAfter)
	}
	return time.Time{}
}

func readiness(node *corev1.Node) (status corev1.ConditionStatus, since time.Time) {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.Status, c.LastTransitionTime.Time
		}
	}
	return corev1.ConditionFalse, node.CreationTimestamp.Time
}

// restarted reports whether the machine has been off since its record was written. Ready proves nothing.
func (t *Termination) restarted() bool {
	r, m := t.record, t.machine
	return r.BootID != bootID(t.node) || m.Power == Running && (!r.Buried.IsZero() || m.startedAfter(r.Started))
}
