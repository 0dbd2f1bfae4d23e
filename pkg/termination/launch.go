package termination

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp/offramp/pkg/drain"
	"github.com/offramp/offramp/pkg/event"
)

const (
	launchTimeout = 15 * time.Minute
	// launchSettles covers the DaemonSet pods that are created only once the Node, or its CNI, is ready.
	launchSettles = 5 * time.Second
)

func (t *Termination) launching() bool {
	return t.holds.first().Cause == event.Launch
}

// admit holds a new instance until it is real capacity.
func (t *Termination) admit(ctx context.Context) (Result, error) {
	if result, settled, err := t.claim(ctx, "would hold the new instance until its Node and DaemonSet pods are ready"); settled {
		return result, err
	}

	notice := t.holds.first()
	deadline := t.withinHolds(notice.Time.Add(launchTimeout))
	missing, readyAt, err := t.capacity(ctx)
	switch {
	case err != nil:
		return Result{}, err
	case notice.OutOfService, missing == "" && !time.Now().Before(readyAt):
		completed, err := t.holds.complete(ctx, proceed)
		if completed {
			t.log.Info("Let the new instance go on after " + short(time.Since(notice.Time)))
		}
		return Result{Verdict: Handled, Done: true}, err
	case !time.Now().Before(deadline):
		return t.giveUpLaunch(ctx, missing)
	case missing != "":
		t.sayOnce("Holding the new instance until " + clock(deadline) + ": " + missing)
	}
	return Result{Until: earliest(deadline, readyAt)}, nil
}

// capacity says what the node still lacks, or else from when it can be counted on.
func (t *Termination) capacity(ctx context.Context) (missing string, readyAt time.Time, err error) {
	if t.node == nil || t.gone {
		return "it has no Node yet", time.Time{}, nil
	}
	ready, changed := readiness(t.node)
	if ready != corev1.ConditionTrue || t.record.exists() {
		return "its Node is not ready for pods", time.Time{}, nil
	}
	pods, err := t.view.Pods(ctx, t.node.Name)
	if err != nil {
		return "", time.Time{}, fmt.Errorf("read the node's pods: %w", err)
	}
	var unready []string
	for _, pod := range pods {
		if !drain.IsDaemon(pod) {
			continue
		}
		if !drain.IsReady(pod) {
			unready = append(unready, pod.Namespace+"/"+pod.Name)
		}
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodReady && c.LastTransitionTime.After(changed) {
				changed = c.LastTransitionTime.Time
			}
		}
	}
	if len(unready) > 0 {
		return "DaemonSet pods are not ready: " + drain.List(unready), time.Time{}, nil
	}
	return "", changed.Add(launchSettles), nil
}

// giveUpLaunch leaves the choice to the hook's owner. CONTINUE would let a refresh run on with
// no capacity, and ABANDON could keep a group from growing over one broken DaemonSet.
func (t *Termination) giveUpLaunch(ctx context.Context, why string) (Result, error) {
	result := proceed
	if open := t.holds.open(); len(open) > 0 && open[0].timeouts.Abandons {
		result = abandon
	}
	completed, err := t.holds.complete(ctx, result)
	if completed {
		t.log.Warn(drain.Printable("The new instance did not become ready in time, so its hook got its default result, " + result + ": " + why))
	}
	return Result{Verdict: Handled, Done: true}, err
}
