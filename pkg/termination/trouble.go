package termination

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"
)

// trouble is a run of failed steps.
type trouble struct {
	since    time.Time
	failures int
	races    int
	said     time.Time
}

// backoff is the pause after the given number of failures in a row, with jitter.
func backoff(failures int) time.Duration {
	pause := min(250*time.Millisecond<<min(failures, 8), 15*time.Second)
	return pause/2 + rand.N(pause/2)
}

// retry follows a lost race with another writer, which is routine with two replicas.
func (t *Termination) retry() Result {
	t.trouble.races++
	return Result{Until: time.Now().Add(backoff(t.trouble.races) / 10)}
}

func (t *Termination) recovered() {
	if !t.trouble.said.IsZero() {
		t.log.Info("Working again after " + time.Since(t.trouble.since).Round(time.Second).String())
	}
	t.trouble = trouble{}
}

// failed keeps the instance held and tries again, but not for ever.
func (t *Termination) failed(ctx context.Context, err error) Result {
	if t.trouble.failures++; t.trouble.failures == 1 {
		t.trouble.since = time.Now()
	}
	active := !t.opts.DryRun && t.verdict == Pending
	if active {
		t.count(true, true)
	}
	// A finished drain needs nothing more from Kubernetes.
	if t.releasable && len(t.holds.open()) > 0 && !t.record.Finished.IsZero() && !t.restarted() {
		if result, err := t.release(ctx); err == nil {
			t.verdict = result.Verdict
			return result
		}
	}

	giveUp := t.giveUpAt()
	if t.verdict == Pending && !t.opts.Paused && !time.Now().Before(giveUp) {
		result, final := t.giveUp(ctx, err)
		if final == nil {
			return result
		}
		err = final
	}
	if time.Since(t.trouble.said) >= time.Minute {
		t.trouble.said = time.Now()
		t.log.Warn("Cannot make progress, and will keep trying", zap.Error(err), zap.Time("until", giveUp))
		if active && t.node != nil {
			t.announceFailure(ctx, err)
		}
	}

	until := time.Now().Add(backoff(t.trouble.failures))
	if giveUp.After(time.Now()) {
		until = earliest(until, giveUp)
	}
	return Result{Verdict: t.verdict, Until: until}
}

// giveUpAt is the deadline, as far as it can be known.
func (t *Termination) giveUpAt() time.Time {
	deadline := t.record.Deadline
	switch heard := cmp.Or(t.holds.first().Time, t.heard); {
	case t.launching():
		deadline = heard.Add(launchTimeout)
	// A record that was read, or ran out, before the hook began may be that of an earlier termination.
	case deadline.Before(heard), t.record.Paused, !t.record.Finished.IsZero(), t.seen.Before(heard):
		deadline = heard.Add(t.allowance())
	}
	deadline = t.withinHolds(deadline)
	// An old event and one failed call are no reason to let a machine go undrained.
	if patience := t.trouble.since.Add(min(t.opts.DrainTimeout/4, 30*time.Second)); patience.After(deadline) {
		return patience
	}
	return deadline
}

func (t *Termination) withinHolds(deadline time.Time) time.Time {
	for _, one := range t.holds.open() {
		deadline = earliest(deadline, one.limit())
	}
	return deadline
}

func (t *Termination) giveUp(ctx context.Context, cause error) (Result, error) {
	if len(t.holds.open()) == 0 {
		t.log.Warn("Giving the message back to the queue: nothing holds the instance that offramp could confirm", zap.Error(cause))
		return Result{Verdict: Unsettled, Done: true}, nil
	}
	if t.node == nil {
		owner, err := t.opts.Fleet.Owner(ctx, t.holds.first().Hook.Group)
		if err != nil {
			return Result{}, err
		}
		if owner != Ours {
			t.log.Warn("Giving the message back to the queue: the instance may be another cluster's", zap.Error(cause))
			return Result{Verdict: Unsettled, Done: true}, nil
		}
	}
	if t.launching() {
		return t.giveUpLaunch(ctx, cause.Error())
	}
	t.report.remarks = "The last failure was: " + cause.Error()
	return t.releaseUndrained(ctx, gaveUp)
}
