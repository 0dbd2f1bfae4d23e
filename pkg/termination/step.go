package termination

import (
	"context"
	"errors"
	"time"
)

// Step does what can be done now, and says when to come back. Waiting is not an error,
// and a failure is reported and retried, so there is none to return.
func (t *Termination) Step(ctx context.Context) Result {
	result, err := t.step(ctx)
	switch {
	case ctx.Err() != nil && !result.Done:
		return Result{}
	case errors.Is(err, ErrStale):
		return t.retry()
	case err != nil:
		return t.failed(ctx, err)
	}
	t.recovered()
	t.verdict = result.Verdict
	return result
}

func (t *Termination) step(ctx context.Context) (Result, error) {
	if err := t.identify(ctx); err != nil {
		return Result{}, err
	}
	switch {
	case t.launching():
		return t.admit(ctx)
	case t.node == nil:
		return t.withoutNode(ctx)
	case t.opts.DryRun:
		return t.rehearse(ctx)
	}

	terms, err := t.assess(ctx)
	if err != nil {
		return Result{}, err
	}
	if t.opts.Paused {
		return t.pause(ctx, len(terms) > 0 || len(t.advice) > 0 || t.machine.dead())
	}
	if err := t.advise(ctx, len(terms) > 0 || t.machine.dead()); err != nil {
		return Result{}, err
	}
	switch {
	case t.machine.dead():
		return t.bury(ctx)
	case len(terms) == 0:
		return t.standDown(ctx)
	}

	if err := t.cordon(ctx, terms); err != nil {
		return Result{}, err
	}
	if t.record.Finished.IsZero() {
		if !t.cordoned {
			t.cordoned = true
			return Result{Cordoned: true, Until: time.Now()}, nil
		}
		end, until, err := t.drain(ctx)
		if err != nil || end == nil {
			return Result{Until: t.nextLook(until)}, err
		}
		if err := t.retire(ctx, *end); err != nil {
			return Result{}, err
		}
	} else if err := t.confirmFinished(ctx); err != nil {
		return Result{}, err
	}
	t.releasable = true
	return t.release(ctx)
}
