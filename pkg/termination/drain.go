package termination

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp/offramp/pkg/drain"
)

// bindLag lets the last daemon's replacement run into the seal, which goes with the Node.
// The scheduler then backs off for longer than the deletion takes.
const bindLag = 250 * time.Millisecond

// drain carries out the next plan. It returns the drain's ending, or else when to come back.
func (t *Termination) drain(ctx context.Context) (end *ending, until time.Time, err error) {
	if at := t.unreachableAt(); !at.IsZero() && !time.Now().Before(at) && !t.record.Deadline.IsZero() && !t.record.Unheld {
		return &ending{outcome: unreachable, running: true}, time.Time{}, nil
	}
	plan, err := t.advance(ctx)
	if err != nil || !plan.Done {
		return nil, plan.Until, err
	}
	return &ending{outcome: t.outcomeOf(plan), running: len(plan.Running) > 0, remarks: plan.Explanation.String()}, time.Time{}, nil
}

func (t *Termination) advance(ctx context.Context) (drain.Plan, error) {
	wasSealed := t.sealed()
	plan, watched, err := t.planFrom(ctx, t.view.Pods)
	if err != nil {
		return plan, err
	}
	if until := t.lingerUntil(plan); time.Now().Before(until) {
		return drain.Plan{Until: until}, nil
	}
	// The watch is trusted, except where a pod that it has yet to deliver would lose its daemons or its machine.
	if plan.Done || wasSealed && !t.caughtUp {
		plan, err = t.livePlan(ctx, watched)
	}
	if err != nil || plan.Done {
		return plan, err
	}

	if plan.Unroute {
		// The next poll may fall due during this step, and nothing else would bring us back for it.
		plan.Until = earliest(plan.Until, t.routes.next)
	}

	// Written ahead of the evictions: what a pod tells us is lost when it goes.
	newStage := len(plan.Progress.Stages) != len(t.record.Progress.Stages)
	err = t.change(ctx, func(node *corev1.Node, r *record) {
		r.Progress = plan.Progress
		if plan.Unroute {
			unroute(node, r)
		}
		if !plan.Progress.Sealed.IsZero() {
			metav1.SetMetaDataLabel(&node.ObjectMeta, sealLabel, bootID(node))
		}
		if newStage {
			setStatus(node, plan.Explanation.String())
		}
	})
	if err != nil {
		return plan, err
	}

	t.unconfirmed = plan.Unconfirmed
	t.logStage(plan.Explanation)
	for _, warning := range plan.Warnings {
		t.announceForced(ctx, warning)
	}
	t.count(true, plan.Explanation.Blocked())
	if t.sealed() && !wasSealed {
		t.caughtUp, plan.Until = false, time.Now() // for a live look before the first pod behind the seal is stopped
		return plan, nil
	}
	if len(plan.Stops) > 0 {
		t.stopAll(ctx, plan.Stops)
		plan.Until = time.Now()
		return plan, nil
	}
	plan.Until = earliest(plan.Until, t.explain(ctx, plan.Explanation))
	return plan, nil
}

func (t *Termination) livePlan(ctx context.Context, watched []*corev1.Pod) (drain.Plan, error) {
	plan, live, err := t.planFrom(ctx, t.view.LivePods)
	if err != nil {
		return plan, err
	}
	t.caughtUp = t.sealed() && !slices.ContainsFunc(live, func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(watched, func(seen *corev1.Pod) bool { return seen.UID == pod.UID })
	})
	plan.Until = earliest(plan.Until, time.Now().Add(time.Second))
	return plan, nil
}

// lingerUntil is when a sealed Node may be deleted, or zero if there is no need to wait.
func (t *Termination) lingerUntil(plan drain.Plan) time.Time {
	if !plan.Done || plan.Late || t.record.Keep || plan.Progress.Sealed.IsZero() {
		t.emptied = time.Time{}
		return time.Time{}
	}
	t.emptied = cmp.Or(t.emptied, time.Now())
	return t.emptied.Add(bindLag)
}

func (t *Termination) sealed() bool {
	sealedFor, labelled := t.node.Labels[sealLabel]
	return labelled && sealedFor == bootID(t.node)
}

// rehearse logs what a drain would do.
func (t *Termination) rehearse(ctx context.Context) (Result, error) {
	done := Result{Verdict: Unsettled, Done: true}
	for _, n := range t.advice {
		t.log.Info("Dry run: " + describe(n))
	}
	if t.holds.first().Cause == "" && !t.announced() && len(t.nodeTerms()) == 0 {
		return done, nil
	}
	pods, err := t.view.LivePods(ctx, t.node.Name)
	if err != nil {
		return Result{}, fmt.Errorf("read the node's pods: %w", err)
	}
	handlers, err := t.irreplaceable(ctx)
	if err != nil {
		return Result{}, err
	}
	outline := drain.Outline(drain.Input{Now: now(), Cordoned: now(), Pods: pods, Budgets: t.budgets(ctx, pods), Handlers: handlers})
	t.log.Info("Dry run: would cordon and drain the node, then complete any hook. " + outline)
	return done, nil
}

// earliest returns the earlier of two times, of which the second may be unset.
func earliest(a, b time.Time) time.Time {
	if b.IsZero() || a.Before(b) {
		return a
	}
	return b
}
