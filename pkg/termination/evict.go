package termination

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp/offramp/pkg/drain"
)

const (
	// parallelStops bounds the calls in flight for one node.
	parallelStops = 32
	// watchLag is how long an accepted eviction is believed while the watch does not show it.
	watchLag = 10 * time.Second
)

// attempt is the last try at stopping a pod. Forgetting it costs one more call.
type attempt struct {
	stop     drain.Stop
	at       time.Time
	err      error
	failures int
	retry    time.Time
}

// stopAll works on the pods in parallel. One pod's failure is that pod's obstacle and nothing more.
func (t *Termination) stopAll(ctx context.Context, stops []drain.Stop) {
	// Evictions under one budget all write its status, and the loser of a race waits half a second.
	lanes := map[string][]int{}
	for i, stop := range stops {
		lane := stop.Budget
		if lane == "" {
			lane = string(stop.Pod.UID)
		}
		lanes[lane] = append(lanes[lane], i)
	}

	attempts := make([]attempt, len(stops))
	var group errgroup.Group
	group.SetLimit(parallelStops)
	for _, lane := range lanes {
		group.Go(func() error {
			for _, i := range lane {
				err := t.stopPod(ctx, stops[i]) // in a burst, it may wait long for its turn
				attempts[i] = attempt{stop: stops[i], at: time.Now(), err: err}
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in attempts

	for _, a := range attempts {
		if a.err != nil {
			a.failures = t.attempts[a.stop.Pod.UID].failures + 1
			a.retry = time.Now().Add(backoff(a.failures))
		} else if a.stop.Warning != "" {
			t.announceForced(ctx, a.stop.Warning)
		}
		t.attempts[a.stop.Pod.UID] = a
	}
	t.announceToPods(ctx, attempts)
}

func (t *Termination) stopPod(ctx context.Context, stop drain.Stop) error {
	if stop.Surge != nil {
		return t.opts.Cluster.DisownPod(ctx, stop.Pod, *stop.Surge)
	}
	if stop.Pod.DeletionTimestamp == nil {
		// Even at the deadline the polite way comes first: the budget may just have opened.
		if err := t.opts.Cluster.EvictPod(ctx, stop.Pod, stop.Grace); err == nil || !stop.Force {
			return err
		}
	}
	return t.opts.Cluster.DeletePod(ctx, stop.Pod, stop.Grace)
}

// withAttempts adds what we know and the watch may not: who was just stopped, and who was refused.
func (t *Termination) withAttempts(pods []*corev1.Pod) ([]*corev1.Pod, map[types.UID]drain.Refusal) {
	pods = slices.Clone(pods)
	refusals := map[types.UID]drain.Refusal{}
	present := map[types.UID]bool{}
	for i, pod := range pods {
		present[pod.UID] = true
		a, tried := t.attempts[pod.UID]
		grace := int64(a.stop.Grace / time.Second)
		switch {
		case !tried:
		case a.err == nil && a.stop.Surge != nil:
			// Until the watch shows the mark, this keeps the patch from being sent again.
			refusals[pod.UID] = drain.Refusal{Stop: a.stop, Retry: a.at.Add(watchLag)}
		case errors.Is(a.err, ErrBudget), errors.Is(a.err, ErrStale):
			refusals[pod.UID] = drain.Refusal{Stop: a.stop, Retry: a.retry}
		case a.err != nil:
			refusals[pod.UID] = drain.Refusal{Reason: a.err.Error(), Stop: a.stop, Retry: a.retry}
		case time.Since(a.at) < watchLag && (pod.DeletionGracePeriodSeconds == nil || *pod.DeletionGracePeriodSeconds > grace):
			stopping := *pod
			stopping.DeletionTimestamp = &metav1.Time{Time: a.at.Add(a.stop.Grace).Truncate(time.Second)}
			stopping.DeletionGracePeriodSeconds = &grace
			pods[i] = &stopping
		}
	}
	maps.DeleteFunc(t.attempts, func(uid types.UID, a attempt) bool { return !present[uid] && time.Since(a.at) >= watchLag })
	return pods, refusals
}
