package termination

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp/offramp/pkg/event"
)

const (
	maxOvertime = 5 * time.Minute
	// pauseRenewal spaces out a paused and an unpaused replica, which undo each other during a rollout.
	pauseRenewal = 2 * time.Second
)

// cordon makes the Node unschedulable and brings its record up to date with the terms, in one patch.
func (t *Termination) cordon(ctx context.Context, terms []term) error {
	was := t.record
	finished := !was.Finished.IsZero()
	missed := !t.cordoned && !was.Deadline.IsZero() && time.Now().After(was.Deadline)
	// A record belongs to an earlier termination if the machine has booted since, or been uncordoned since its drain ended.
	fresh := !was.exists() || was.Abandoned || t.restarted() && (missed || finished) || finished && !t.node.Spec.Unschedulable
	overtime := missed && len(t.holds.open()) > 0 && !fresh && !finished && !was.Unheld && !was.Paused && !was.Overtime

	err := t.change(ctx, func(node *corev1.Node, r *record) {
		switch {
		case fresh:
			*r = newRecord(node, was)
			delete(node.Labels, sealLabel)
		case r.Paused:
			// The clock starts again, or lifting the brake would force every pod at once.
			r.Paused, r.Deadline = false, time.Time{}
		case overtime:
			// Releasing the machine now would kill pods that were never even asked to stop.
			r.Overtime, r.Since = true, now()
			r.Deadline = r.Since.Add(min(t.opts.DrainTimeout, maxOvertime))
		}
		for _, term := range terms {
			r.absorb(term, t.allowance())
		}
		// A kept Node is looked at again if its machine will not return after all, or if it was drained for no hook.
		if was.Keep && (!r.Keep || len(was.Hooks) == 0 && len(r.Hooks) > 0) {
			r.Finished = time.Time{}
		}
		cordon(node, r)
	})

	switch r := t.record; {
	case err != nil:
		return err
	case fresh:
		t.report.summarised = false
		t.announceStart(ctx)
	case overtime:
		t.log.Warn("The deadline passed while no handler was running; the pods that are left get until " + clock(r.Deadline))
	case !r.Finished.IsZero():
	case r.Cause != was.Cause || !r.Deadline.Equal(was.Deadline):
		t.announceNewTerms(ctx)
	case !t.cordoned:
		t.log.Info("Resuming the drain recorded on the Node." + r.deadlineSentence())
	}
	return nil
}

// newRecord takes over from an earlier one whatever has yet to be undone.
func newRecord(node *corev1.Node, earlier record) record {
	return record{Version: recordVersion, Started: now(), BootID: bootID(node), Keep: true, Undo: earlier.Undo, Manual: earlier.Manual}
}

// allowance is the time that a drain gets if nothing allows it less.
func (t *Termination) allowance() time.Duration {
	if t.opts.StrictBudgets {
		return longestHold
	}
	return t.opts.DrainTimeout
}

// absorb takes a term into the record. It can only bring the deadline forward.
func (r *record) absorb(t term, allowance time.Duration) {
	r.Keep, r.Manual = r.Keep && t.keep, r.Manual || t.cause == manual
	r.Undo.Roll = r.Undo.Roll || t.cause == kopsRoll
	if t.hook != (event.Hook{}) && !slices.ContainsFunc(r.Hooks, func(h event.Hook) bool { return sameHook(h, t.hook) }) {
		r.Hooks = append(slices.Clone(r.Hooks), t.hook)
	}
	if rank(t.cause) > rank(r.Cause) {
		r.Cause = t.cause
	}
	if !r.Finished.IsZero() && !r.Deadline.IsZero() {
		return
	}

	deadline := t.deadline.UTC().Truncate(time.Second)
	if t.timed && r.Deadline.IsZero() {
		deadline = earliest(now().Add(allowance), deadline)
	}
	if !deadline.IsZero() && (r.Deadline.IsZero() || deadline.Before(r.Deadline)) {
		// The phases share out the time that is left, not the time that there once was.
		if r.Deadline.IsZero() || t.unheld && !r.Unheld {
			r.Since = now()
		}
		r.Deadline = deadline
	}
	r.Unheld = r.Unheld || t.unheld
}

// pause changes nothing but a note in the record, for whoever takes the drain up again.
func (t *Termination) pause(ctx context.Context, work bool) (Result, error) {
	if !work {
		return t.alreadyOver(), nil // the sweep tidies up after the pause
	}
	const text = "Paused by OFFRAMP_PAUSED: a hook stays held, and nothing is evicted, deleted or completed"
	t.sayOnce(text)
	if r := t.record; !r.exists() || !r.Finished.IsZero() || r.Paused || r.Abandoned {
		return Result{Until: time.Now().Add(time.Minute)}, nil
	}
	if due := t.pausedAt.Add(pauseRenewal); time.Now().Before(due) {
		return Result{Until: due}, nil
	}
	t.pausedAt = time.Now()
	return Result{Until: t.pausedAt}, t.change(ctx, func(node *corev1.Node, r *record) {
		r.Paused = true
		setStatus(node, text)
	})
}
