package termination

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp/offramp/pkg/event"
)

// Response is what to do about a notice that is only advice.
type Response string

// Anything else is taken as Note.
const (
	Note      Response = "note"
	Cordon    Response = "cordon"
	Terminate Response = "terminate"
)

const (
	// adviceAnnotation outlasts the message: a scheduled event can be weeks away.
	adviceAnnotation = "offramp/advice"
	// adviceLife is how long a recommendation, or an event whose time has come, is still acted on.
	adviceLife = time.Hour
	// replaceAhead is the time left, beyond the drain timeout, between a termination and the event that it avoids.
	replaceAhead = 15 * time.Minute
	// maxRisks keeps a flood of notices from filling the Node's annotations.
	maxRisks = 20
)

// advice is what is still to be done, or undone, about the notices that stand.
type advice struct {
	// Cordoned is set if the Node's cordon is ours.
	Cordoned bool   `json:"cordoned,omitempty"`
	Risks    []risk `json:"risks"`
}

// risk is one notice. An instance can have several, and each ends by itself.
type risk struct {
	Cause     event.Cause `json:"cause"`
	Detail    string      `json:"detail,omitempty"`
	BootID    string      `json:"bootID,omitempty"`
	Due       time.Time   `json:"due,omitzero"`
	Cordon    bool        `json:"cordon,omitempty"`
	Terminate time.Time   `json:"terminate,omitzero"`
}

func (r risk) cordons() bool { return r.Cordon }

func (r risk) same(other risk) bool { return r.Cause == other.Cause && r.Detail == other.Detail }

// readAdvice takes an annotation that cannot be read to hold nothing.
func readAdvice(node *corev1.Node) (a advice) {
	if json.Unmarshal([]byte(node.Annotations[adviceAnnotation]), &a) != nil {
		return advice{}
	}
	return a
}

// advise responds to new advice, and follows up on what the Node carries.
// On a node that is leaving it is only noted, so that nothing about it can hold up the drain.
func (t *Termination) advise(ctx context.Context, leaving bool) error {
	if t.named != "" {
		return nil
	}
	for ; len(t.advice) > 0; t.advice = t.advice[1:] {
		if err := t.respond(ctx, t.advice[0], leaving); err != nil {
			return err
		}
	}
	if leaving || t.record.exists() && !t.record.Abandoned {
		return nil
	}
	a := readAdvice(t.node)
	overruled := a.Cordoned && !t.node.Spec.Unschedulable
	for _, r := range a.Risks {
		switch {
		case r.Cordon && overruled, r.BootID != bootID(t.node) && time.Now().After(r.Due):
			// A person has uncordoned the Node, or the event has happened.
		case !r.Terminate.IsZero() && t.responseTo(r.Cause) != Terminate:
			// The setting has changed, or the Node's kubelet wrote this.
		case !r.Terminate.IsZero() && !time.Now().Before(r.Terminate):
			if err := t.replace(ctx, r.Cause); err != nil {
				return err
			}
		default:
			continue
		}
		if err := t.withdraw(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (t *Termination) respond(ctx context.Context, n event.Notice, leaving bool) error {
	a, r := readAdvice(t.node), risk{Cause: n.Cause, Detail: n.Detail, BootID: bootID(t.node), Due: n.Due}
	if n.Withdrawn {
		if !slices.ContainsFunc(a.Risks, r.same) {
			return nil
		}
		t.announceAdvice(ctx, n, "It is over.")
		return t.withdraw(ctx, r)
	}
	if time.Since(n.Time) > adviceLife && time.Since(n.Due) > adviceLife {
		return nil
	}

	response := t.responseTo(n.Cause)
	var doing string
	switch {
	case leaving, response != Cordon && response != Terminate:
		t.announceAdvice(ctx, n, "")
		return nil
	case response == Cordon:
		r.Cordon, doing = true, "Cordoned the node."
	case n.Cause == event.Rebalance:
		r.Terminate, doing = n.Time.UTC(), "The instance will be terminated through its group."
	case n.Due.IsZero():
		t.announceAdvice(ctx, n, "Its time could not be read, so nothing is done.")
		return nil
	default:
		r.Terminate = n.Due.Add(-t.opts.DrainTimeout - replaceAhead)
		doing = "The instance will be terminated through its group at " + clock(r.Terminate) + "."
	}

	m, err := t.opts.Fleet.Machine(ctx, t.instance)
	if err != nil || m.Power != Running || m.startedAfter(n.Time) {
		return err
	}
	a.Risks = append(slices.DeleteFunc(a.Risks, r.same), r)
	a.Risks = a.Risks[max(len(a.Risks)-maxRisks, 0):]
	a.Cordoned = a.Cordoned || r.Cordon && !t.node.Spec.Unschedulable
	err = t.storeAdvice(ctx, a, func(node *corev1.Node, _ *record) {
		node.Spec.Unschedulable = node.Spec.Unschedulable || r.Cordon
	})
	if err == nil {
		t.announceAdvice(ctx, n, doing)
	}
	return err
}

func (t *Termination) responseTo(cause event.Cause) Response {
	if cause == event.Scheduled {
		return t.opts.OnScheduledEvent
	}
	return t.opts.OnRebalance
}

// replace terminates the instance through its group, but only if one of our hooks will hold it.
func (t *Termination) replace(ctx context.Context, cause event.Cause) error {
	m, err := t.opts.Fleet.Machine(ctx, t.instance)
	if err != nil || m.Power != Running || m.Membership == Leaving || m.Membership == Parked {
		return err
	}
	var hooks []string
	if m.Membership == InService {
		if hooks, err = t.opts.Fleet.TerminatingHooks(ctx, m.Group); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(hooks, t.opts.OurHook) {
		t.announceNotReplaced(ctx, cause)
		return nil
	}
	if err := t.opts.Fleet.Terminate(ctx, t.instance); err != nil {
		return err
	}
	t.announceReplaced(ctx, cause)
	return nil
}

// withdraw removes a risk. Our cordon goes with the last that asked for it, unless a drain now needs it.
func (t *Termination) withdraw(ctx context.Context, over risk) error {
	a := readAdvice(t.node)
	a.Risks = slices.DeleteFunc(a.Risks, over.same)
	uncordon := a.Cordoned && !slices.ContainsFunc(a.Risks, risk.cordons)
	a.Cordoned = a.Cordoned && !uncordon
	return t.storeAdvice(ctx, a, func(node *corev1.Node, r *record) {
		if uncordon && r.exists() {
			r.Undo.Cordon = true
		} else if uncordon {
			node.Spec.Unschedulable = false
		}
	})
}

// storeAdvice writes the advice and makes the edit in one patch.
func (t *Termination) storeAdvice(ctx context.Context, a advice, edit func(*corev1.Node, *record)) error {
	text, err := json.Marshal(a)
	if err != nil {
		return fmt.Errorf("encode the advice: %w", err)
	}
	return t.change(ctx, func(node *corev1.Node, r *record) {
		edit(node, r)
		if len(a.Risks) == 0 {
			delete(node.Annotations, adviceAnnotation)
		} else {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, adviceAnnotation, string(text))
		}
	})
}
