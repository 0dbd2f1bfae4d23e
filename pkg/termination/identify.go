package termination

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/offramp/offramp/pkg/event"
)

// lateJoin is how long after its event an instance may still register a Node.
const lateJoin = 30 * time.Second

// InstanceOf returns the instance id in the Node's providerID, or "" if there is none.
func InstanceOf(node *corev1.Node) string {
	id := node.Spec.ProviderID
	if id = id[strings.LastIndex(id, "/")+1:]; event.IsInstanceID(id) {
		return id
	}
	return ""
}

// identify refreshes the Node and its record.
func (t *Termination) identify(ctx context.Context) error {
	find, key := t.view.Nodes, t.instance
	if t.named != "" {
		find, key = t.view.NodesNamed, t.named
	}
	nodes, err := find(ctx, key)
	if err != nil {
		return fmt.Errorf("find the Node: %w", err)
	}
	if t.seen = time.Now(); t.gone {
		// The watch may not have heard yet of our own deletion.
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *corev1.Node) bool { return n.UID == t.node.UID })
	}
	if len(nodes) == 0 {
		t.gone = t.node != nil
		return nil
	}

	// A kubelet that registers under a new name leaves its old Node behind.
	node := slices.MaxFunc(nodes, func(a, b *corev1.Node) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	if t.node == nil || t.node.UID != node.UID {
		t.instance = InstanceOf(node)
		t.log = t.opts.Log.With(zap.String("node", node.Name), zap.String("instance", t.instance))
	}
	t.node, t.gone = node, false
	t.record, err = readRecord(node)
	return err
}

// foreign reports whether an instance that has no Node is none of our business.
func (t *Termination) foreign(ctx context.Context) (result Result, foreign bool, err error) {
	result = Result{Verdict: Foreign, Done: true}
	group := t.holds.first().Hook.Group
	if group == "" {
		// EC2 reports on every instance in the region.
		t.log.Debug("Left alone: the instance has no Node here")
		return result, true, nil
	}
	owner, err := t.opts.Fleet.Owner(ctx, group)
	if err != nil || owner == Ours {
		return Result{}, false, err
	}
	t.log.Info("Left alone: the instance has no Node here, and its group lacks the tag for OFFRAMP_CLUSTER_NAME", zap.String("group", group))
	return result, true, nil
}

// claim opens the steps that act on a hook alone. It has a result for all but an instance of ours
// that a hook holds and that may be released. The rehearsal is what a dry run says.
func (t *Termination) claim(ctx context.Context, rehearsal string) (result Result, settled bool, err error) {
	if t.node == nil {
		if result, foreign, err := t.foreign(ctx); foreign || err != nil {
			return result, true, err
		}
	}
	if t.opts.DryRun {
		t.log.Info("Dry run: " + rehearsal)
		return Result{Verdict: Unsettled, Done: true}, true, nil
	}
	held, err := t.holds.confirm(ctx)
	if err != nil {
		return Result{}, true, err
	}
	if !held || t.opts.Paused {
		result, err = t.pause(ctx, held)
		return result, true, err
	}
	return Result{}, false, nil
}

// withoutNode handles an instance that is not in this cluster: not yet, no longer, or never.
func (t *Termination) withoutNode(ctx context.Context) (Result, error) {
	if result, settled, err := t.claim(ctx, "the instance has no Node, so its hook would be completed"); settled {
		return result, err
	}

	notice := t.holds.first()
	// If this fails, the only cost is the wait.
	m, _ := t.opts.Fleet.Machine(ctx, t.instance)
	switch joinBy := notice.Time.Add(lateJoin); {
	case m.Power == ShuttingDown, m.Power == Terminated:
		_, err := t.holds.complete(ctx, proceed)
		if err == nil {
			t.log.Info("Completed the late hook of an instance that EC2 was already terminating")
		}
		return Result{Verdict: Handled, Done: true}, err
	case !notice.OutOfService && time.Now().Before(joinBy):
		t.sayOnce("The instance has no Node; waiting until " + clock(joinBy) + " in case it joins")
		return Result{Until: joinBy}, nil
	}

	// A watch can hang without failing, and this answer releases a machine undrained.
	switch joined, err := t.view.Joined(ctx, t.instance); {
	case err != nil:
		return Result{}, err
	case joined:
		return Result{}, ErrStale
	}
	return t.releaseUndrained(ctx, noNode)
}

func (t *Termination) alreadyOver() Result {
	t.sayFinished()
	return Result{Verdict: Stale, Done: true}
}

func (t *Termination) sayFinished() {
	switch {
	case t.holds.first().Hook.Token != "":
		t.log.Info("Nothing to do: the lifecycle action is already finished")
	case t.announced():
		t.log.Info("Nothing to do: the notice is out of date, or its work is already finished")
	default:
		t.log.Debug("Nothing to do") // a sweep comes by every minute
	}
}

// announced reports whether a notice from EC2 says that the instance is leaving.
func (t *Termination) announced() bool {
	return slices.ContainsFunc(t.notices, func(n event.Notice) bool { return n.Cause != event.Recheck })
}
