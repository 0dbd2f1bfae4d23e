package termination

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/offramp/offramp/pkg/event"
)

const (
	manual event.Cause = "manual"
	// manualPatience is how long a drain by hand goes on failing before it says so and ends.
	manualPatience = 15 * time.Second
	// restoreTries bounds a race with a handler that is still writing to the Node.
	restoreTries = 8
)

// newManual works on a Node for a person. It needs no Hooks, Fleet or Metrics.
func newManual(opts Options, node string) *Termination {
	opts.Metrics = uncounted{}
	t := New(opts, "")
	t.log, t.named = opts.Log, node
	return t
}

type uncounted struct{}

func (uncounted) Nodes(int, int)   {}
func (uncounted) Finished(Summary) {}

// Drain starts or takes up a drain by hand, which has no deadline and keeps the Node, and shows
// how it stands after each step. It returns nil only if the node is drained.
func Drain(ctx context.Context, opts Options, node string, show func(Departure)) error {
	t := newManual(opts, node)
	defer t.Close()
	if err := t.reopen(ctx); err != nil {
		return err
	}
	for {
		result, err := t.step(ctx)
		switch {
		case err == nil && result.Verdict == Handled:
			show(t.departure(ctx))
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, ErrStale):
			result = t.retry()
		case err != nil:
			if t.trouble.failures++; t.trouble.failures == 1 {
				t.trouble.since = time.Now()
				t.log.Warn("Cannot make progress; trying for another "+manualPatience.String(), zap.Error(err))
			}
			if time.Since(t.trouble.since) >= manualPatience {
				return err
			}
			result.Until = time.Now().Add(backoff(t.trouble.failures))
		case result.Verdict != Pending:
			return t.whyNotDrained()
		default:
			t.recovered()
			show(t.departure(ctx))
		}

		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-t.Changed():
		case <-time.After(time.Until(result.Until)):
		}
	}
}

// reopen starts afresh on a node that was drained by hand and has been put to use since,
// or its old record would pass for this drain's.
func (t *Termination) reopen(ctx context.Context) error {
	if err := t.findNamed(ctx); err != nil || t.record.Cause != manual {
		return err
	}
	if t.node.Spec.Unschedulable {
		if t.record.Finished.IsZero() {
			return nil
		}
		if plan, _, err := t.planFrom(ctx, t.view.LivePods); err != nil || plan.Done {
			return err
		}
	}
	return t.change(ctx, func(node *corev1.Node, r *record) {
		surged := r.Progress.Surged
		*r = newRecord(node, *r)
		r.Cause, r.Progress.Surged = manual, surged
		delete(node.Labels, sealLabel)
	})
}

func (t *Termination) findNamed(ctx context.Context) error {
	err := t.identify(ctx)
	if t.node == nil {
		return cmp.Or(err, fmt.Errorf("%w %q: `kubectl get nodes` lists them", ErrNoNode, t.named))
	}
	return err
}

func (t *Termination) whyNotDrained() error {
	switch {
	case t.gone:
		return fmt.Errorf("node %s was deleted before it was drained", t.named)
	case !t.record.exists():
		return fmt.Errorf("node %s was restored before it was drained", t.named)
	default:
		return fmt.Errorf("node %s is leaving (%s), so the handler drains it: follow that with `offramp status --watch`", t.named, t.record.Cause)
	}
}

// manualTerms yield to any other cause, which is the handler's to drive.
func (t *Termination) manualTerms() []term {
	r := t.record
	restored := t.cordoned && !r.exists()
	if t.gone || restored || r.exists() && r.Cause != manual && r.Cause != kopsRoll {
		return nil
	}
	return []term{{cause: manual, keep: true}}
}

// Restoration is what Restore found.
type Restoration struct {
	// Changed is set if there was anything to undo.
	Changed bool
	// Cordoned is set if a cordon remains that is not known to be offramp's.
	Cordoned bool
	// Leaving is the cause of the termination that was undone, unless it was a drain by hand.
	// A handler starts again on a node that AWS is still taking away.
	Leaving event.Cause
}

// Restore undoes what offramp did to the Node, and with all set also removes its deletion guard.
func Restore(ctx context.Context, opts Options, name string, all bool) (Restoration, error) {
	t := newManual(opts, name)
	defer t.Close()
	for range restoreTries {
		restoration, err := t.restoreNamed(ctx, all)
		if !errors.Is(err, ErrStale) {
			return restoration, err
		}
		select {
		case <-ctx.Done():
			return Restoration{}, ctx.Err()
		case <-time.After(time.Until(t.retry().Until)):
		}
	}
	return Restoration{}, fmt.Errorf("node %s keeps changing: stop whatever is draining it, and try again", name)
}

func (t *Termination) restoreNamed(ctx context.Context, all bool) (Restoration, error) {
	// A damaged record cannot say whose the cordon is, so that stays; the rest goes.
	damaged := t.findNamed(ctx)
	if t.node == nil || t.gone {
		return Restoration{}, cmp.Or(damaged, fmt.Errorf("%w %q any more", ErrNoNode, t.named))
	}
	if damaged != nil {
		if err := t.returnPods(ctx); err != nil {
			t.log.Warn("The record is damaged, and the node's pods could not be checked for a surge", zap.Error(err))
		}
	}
	if err := t.unsurge(ctx); err != nil {
		return Restoration{}, err
	}

	before, was := t.node, t.record
	t.report.started = was.Started
	err := t.change(ctx, func(node *corev1.Node, r *record) {
		r.Manual, r.Undo.Roll = false, r.Undo.Roll && !all
		restore(node, r)
		if readAdvice(node).Cordoned {
			node.Spec.Unschedulable = false
		}
		if delete(node.Annotations, adviceAnnotation); all {
			unguard(node, r)
		}
	})
	if err != nil {
		return Restoration{}, err
	}
	restoration := Restoration{Changed: !SameMarks(before, t.node), Cordoned: t.node.Spec.Unschedulable}
	if was.Cause != manual && !was.Abandoned {
		restoration.Leaving = was.Cause
	}
	if was.exists() {
		t.announceRestored(ctx, "someone asked")
	}
	return restoration, nil
}

// HasMarks reports whether Restore could find anything to remove from the Node.
func HasMarks(node *corev1.Node) bool {
	_, sealed := node.Labels[sealLabel]
	for _, key := range []string{RecordAnnotation, statusAnnotation, adviceAnnotation, shutdownAnnotation} {
		if _, marked := node.Annotations[key]; marked {
			return true
		}
	}
	return sealed || isGuarded(node)
}
