package termination

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp/offramp/pkg/drain"
	"github.com/offramp/offramp/pkg/event"
)

// detachLimit bounds the wait for a dead machine's volumes.
const detachLimit = time.Minute

// bury cleans up after a machine that is off, which can confirm nothing.
func (t *Termination) bury(ctx context.Context) (Result, error) {
	if t.gone {
		// A new instance may have taken the Node's name, so no pod is safe to remove by it. Kubernetes collects them.
		if t.record.exists() && t.record.Finished.IsZero() {
			t.record.finish(t.node, t.unlessExpired(machineOff))
			t.report.owed = true
		}
		return t.release(ctx)
	}
	if t.record.Buried.IsZero() || t.record.BootID != bootID(t.node) {
		if err := t.clearDeadNode(ctx); err != nil {
			return Result{}, err
		}
	}
	if result, err := t.release(ctx); err != nil || t.machine.Power == Stopped {
		return result, err
	}

	// Kubernetes forces a detach only while it can read the taint, so the Node goes after the volumes.
	if until := t.record.Buried.Add(detachLimit); time.Now().Before(until) && len(t.attached(ctx)) > 0 {
		return Result{Until: until}, nil
	}
	return Result{Verdict: Handled, Done: true}, t.deleteNode(ctx)
}

// clearDeadNode lets the node's pods start elsewhere at once, volumes and all.
func (t *Termination) clearDeadNode(ctx context.Context) error {
	pods, err := t.view.LivePods(ctx, t.node.Name)
	if err != nil {
		return fmt.Errorf("read the node's pods: %w", err)
	}
	// A stopped machine can start, so EC2's word must be newer than the list.
	if t.machine.Power == Stopped {
		t.machine.next = time.Time{}
		if err := t.lookUp(ctx, true); err != nil || !t.machine.dead() {
			return cmp.Or(err, ErrStale)
		}
	}
	// A stopped machine needs its agent when it starts again, and a finished pod is someone's result.
	pods = slices.DeleteFunc(pods, func(p *corev1.Pod) bool {
		return drain.Outlives(p) || p.DeletionTimestamp == nil && (p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed)
	})

	off := term{cause: event.ShuttingDown, unheld: true}
	if t.machine.Power == Stopped {
		off = term{cause: event.Stopping, unheld: true, keep: true}
	}
	if n := t.holds.first(); n.Cause != "" && !t.announced() {
		off.cause, off.hook = n.Cause, n.Hook
	}
	err = t.change(ctx, func(node *corev1.Node, r *record) {
		if !r.exists() || r.Abandoned || r.BootID != bootID(node) && !r.Finished.IsZero() {
			*r = newRecord(node, *r)
		}
		r.absorb(off, 0)
		r.Deadline = cmp.Or(r.Deadline, now())
		r.Progress.Claims = slices.Clone(r.Progress.Claims)
		for _, pod := range pods {
			r.Progress.Claims = append(r.Progress.Claims, drain.ClaimsOf(pod)...)
		}
		slices.Sort(r.Progress.Claims)
		r.Progress.Claims = slices.Compact(r.Progress.Claims)

		cordon(node, r)
		metav1.SetMetaDataLabel(&node.ObjectMeta, sealLabel, bootID(node))
		if len(pods)+len(r.Progress.Claims) > 0 && !slices.ContainsFunc(node.Spec.Taints, isOutOfService) {
			taint := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "offramp", Effect: corev1.TaintEffectNoExecute}
			node.Spec.Taints, r.Undo.Taint = append(node.Spec.Taints, taint), true
		}
	})
	if err == nil {
		err = t.removePods(ctx, pods)
	}
	if err != nil {
		return err
	}

	unfinished := t.record.Finished.IsZero()
	remarks := fmt.Sprintf("Pods removed from the machine once it was off: %d.", len(pods))
	err = t.change(ctx, func(node *corev1.Node, r *record) {
		r.Buried, r.BootID = now(), bootID(node)
		if unfinished {
			r.finish(node, t.unlessExpired(machineOff))
		}
		setStatus(node, "The machine is off. "+remarks)
	})
	if err == nil && unfinished {
		t.report.owed, t.report.remarks = true, remarks
	}
	return err
}

// removePods is the one place where a pod is deleted with no grace period.
func (t *Termination) removePods(ctx context.Context, pods []*corev1.Pod) error {
	var group errgroup.Group
	group.SetLimit(parallelStops)
	for _, pod := range pods {
		group.Go(func() error {
			if err := t.opts.Cluster.DeletePod(ctx, pod, 0); err != nil && !errors.Is(err, ErrStale) {
				return fmt.Errorf("remove pod %s/%s: %w", pod.Namespace, pod.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func isOutOfService(taint corev1.Taint) bool {
	return taint.Key == corev1.TaintNodeOutOfService
}
