package termination

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// ending is how a drain ended.
type ending struct {
	outcome outcome
	// running is set if a pod may still be.
	running bool
	remarks string
}

// retire deletes the drained Node, or keeps it if a pod may still be running or the machine may return.
// Deleting the Node of a running pod would let its controller start a second copy.
func (t *Termination) retire(ctx context.Context, end ending) error {
	t.report.remarks = end.remarks
	switch {
	case !end.running && !t.record.Keep, t.node.DeletionTimestamp != nil:
		if err := t.deleteNode(ctx); err != nil {
			return err
		}
	case t.record.Manual && t.record.Keep:
		t.report.remarks += " The Node is kept until `offramp restore`."
	case t.record.Keep:
		t.report.remarks += " The Node is kept until its machine is back in service or terminated."
	default:
		t.report.remarks += " The Node is kept until the machine is off."
	}
	t.report.remarks = strings.TrimSpace(t.report.remarks)

	err := t.change(ctx, func(node *corev1.Node, r *record) {
		r.finish(node, end.outcome)
		unroute(node, r)
		setStatus(node, "Drained. "+t.report.remarks)
	})
	t.report.owed = err == nil
	return err
}

func (r *record) finish(node *corev1.Node, o outcome) {
	r.Finished, r.Outcome, r.BootID = now(), o, bootID(node)
	r.Progress.Waits = nil
}

func (t *Termination) deleteNode(ctx context.Context) error {
	if t.gone {
		return nil
	}
	// Someone else's finalizer can keep a deleted Node for a while.
	asked := t.node.DeletionTimestamp != nil
	if isGuarded(t.node) {
		if err := t.change(ctx, unguard); err != nil {
			return err
		}
	}
	if !asked {
		switch err := t.opts.Cluster.DeleteNode(ctx, t.node); {
		case err == nil:
			t.log.Info("Deleted the Node")
		case !errors.Is(err, ErrStale):
			return err
		}
	}
	t.gone = true
	return nil
}

// confirmFinished has the API server vouch for a finished record before it releases a hook.
// The watch may have missed that the machine came back, took pods, and is now leaving again.
func (t *Termination) confirmFinished(ctx context.Context) error {
	if t.releasable || t.gone || len(t.holds.unfinished()) == 0 {
		return nil
	}
	_, err := t.opts.Cluster.UpdateNode(ctx, t.node, t.node) // nothing but its guards
	return err
}

// release completes the lifecycle actions of a finished drain, and sums it up.
func (t *Termination) release(ctx context.Context) (Result, error) {
	t.count(false, false)
	completed, err := t.holds.complete(ctx, proceed)
	if err != nil {
		return Result{}, err
	}
	switch {
	case t.report.summarised:
	case t.report.owed || completed:
		t.summarise(ctx, t.record.Outcome)
	default:
		t.sayFinished()
	}
	t.report.summarised = true

	if t.node.DeletionTimestamp != nil {
		err = t.deleteNode(ctx)
	}
	switch {
	case t.gone:
		return Result{Verdict: Handled, Done: true}, err
	case completed:
		return Result{Verdict: Handled, Until: time.Now()}, err // to see what becomes of the machine
	default:
		return t.idle(), err
	}
}

// releaseUndrained completes the lifecycle actions of an instance that could not be drained.
func (t *Termination) releaseUndrained(ctx context.Context, why outcome) (Result, error) {
	completed, err := t.holds.complete(ctx, proceed)
	if err != nil {
		return Result{}, err
	}
	if !completed {
		return t.alreadyOver(), nil
	}
	t.summarise(ctx, why)
	return Result{Verdict: Handled, Done: true}, nil
}
