package termination

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp/offramp/pkg/drain"
)

func (t *Termination) planFrom(ctx context.Context, read func(context.Context, string) ([]*corev1.Pod, error)) (drain.Plan, []*corev1.Pod, error) {
	pods, err := read(ctx, t.node.Name)
	if err != nil {
		return drain.Plan{}, nil, fmt.Errorf("read the node's pods: %w", err)
	}
	plan, err := t.plan(ctx, pods)
	return plan, pods, err
}

// plan gathers what the planner needs to know about these pods, and asks it.
func (t *Termination) plan(ctx context.Context, pods []*corev1.Pod) (drain.Plan, error) {
	handlers, err := t.irreplaceable(ctx)
	if err != nil {
		return drain.Plan{}, err
	}
	in := drain.Input{
		Cordoned: t.record.Started,
		Start:    cmp.Or(t.record.Since, t.record.Started),
		Unheld:   t.record.Unheld,
		Follow:   t.record.Cause == kopsRoll,
		Deadline: t.record.Deadline,
		Node:     t.node.Name,
		Budgets:  t.budgets(ctx, pods),
		Handlers: handlers,
		Surge:    t.surges(),
		Attached: t.attached(ctx),
		Progress: t.record.Progress,
	}
	in.Pods, in.Refusals = t.withAttempts(pods)
	if in.Owners, err = t.owners(ctx, in.Pods); err != nil {
		return drain.Plan{}, fmt.Errorf("read a pod's Deployment: %w", err)
	}
	in.Now = now()
	if _, labelled := t.node.Labels[sealLabel]; labelled && !t.sealed() {
		in.Progress = in.Progress.Unsealed()
	}

	plan := drain.Next(in)
	// Until traffic may stop coming, load balancers make no difference, and are not asked about.
	if plan.Unroute && (!plan.Done || in.Deadline.IsZero() || in.Now.Before(in.Deadline)) {
		if in.Balancers = t.balancers(ctx); len(in.Balancers) > 0 {
			in.Now = now()
			plan = drain.Next(in)
		}
	}
	if len(plan.Progress.Waits) == 0 {
		return plan, nil
	}
	// Only a drain that a budget holds needs to know of the others that it holds.
	in.Elsewhere = map[string][]drain.Wait{}
	for _, wait := range plan.Progress.Waits {
		nodes, err := t.view.Awaiting(ctx, wait.Budget)
		if err != nil {
			return drain.Plan{}, fmt.Errorf("find the other nodes that budget %s holds: %w", wait.Budget, err)
		}
		for _, node := range nodes {
			in.Elsewhere[node.Name] = Waits(node)
		}
	}
	return drain.Next(in), nil
}

// irreplaceable returns offramp's own pods on this node, unless another is ready on a node that stays.
// It applies to every replica, not just this one, or two could evict each other.
func (t *Termination) irreplaceable(ctx context.Context) ([]types.UID, error) {
	replicas, err := t.view.Replicas(ctx)
	if err != nil {
		return nil, fmt.Errorf("find offramp's own pods: %w", err)
	}
	var here []types.UID
	for _, r := range replicas {
		switch {
		case r.Pod.Spec.NodeName == t.node.Name:
			here = append(here, r.Pod.UID)
		case r.Node != nil && !r.Node.Spec.Unschedulable && r.Pod.DeletionTimestamp == nil && drain.IsReady(r.Pod):
			return nil, nil
		}
	}
	return here, nil
}

// budgets returns those that can be read. The Eviction API enforces the rest, only less promptly.
func (t *Termination) budgets(ctx context.Context, pods []*corev1.Pod) []*policyv1.PodDisruptionBudget {
	var namespaces []string
	for _, pod := range pods {
		namespaces = append(namespaces, pod.Namespace)
	}
	slices.Sort(namespaces)

	var all []*policyv1.PodDisruptionBudget
	for _, namespace := range slices.Compact(namespaces) {
		budgets, err := t.view.Budgets(ctx, namespace)
		if err != nil {
			t.warnOnce(ctx, "Budgets cannot be read, so refused evictions are retried on a timer", zap.Error(err))
			return nil
		}
		all = append(all, budgets...)
	}
	return all
}

// attached takes a volume that cannot be looked up to be still there; the wait has its own limit.
func (t *Termination) attached(ctx context.Context) []string {
	claims := t.record.Progress.Claims
	if len(claims) == 0 {
		return nil
	}
	attached, err := t.view.Attached(ctx, t.node.Name, claims)
	if err != nil {
		t.warnOnce(ctx, "Volumes cannot be read, so they are taken to be attached", zap.Error(err))
		return claims
	}
	return attached
}
