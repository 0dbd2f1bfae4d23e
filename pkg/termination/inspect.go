package termination

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/offramp/offramp/pkg/drain"
	"github.com/offramp/offramp/pkg/event"
)

// ErrNoNode means that no Node has the name that was given.
var ErrNoNode = errors.New("there is no Node")

// Departure is how a node's drain stands. Its JSON is public.
type Departure struct {
	Node     string `json:"node"`
	Instance string `json:"instance,omitempty"`
	// Cause is empty if the node is not leaving, or its record cannot be read.
	Cause event.Cause `json:"cause,omitempty"`
	// Phase is the stage under way, or pending, starting, paused or finished.
	Phase    string    `json:"phase,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Outcome is set once the drain is over.
	Outcome   string           `json:"outcome,omitempty"`
	Blocked   bool             `json:"blocked"`
	Obstacles []drain.Obstacle `json:"obstacles,omitempty"`
	// Due names the pods that could be stopped now, and have not been.
	Due []string `json:"due,omitempty"`
	// Reported is the driver's last word, given where it knows what an onlooker cannot: a refusal, or a load balancer.
	Reported string `json:"reported,omitempty"`
	// Problem says what could not be read.
	Problem string `json:"problem,omitempty"`

	// Stages have begun so far.
	Stages []drain.Stage `json:"-"`
	// Gone is set once the Node has been deleted.
	Gone bool `json:"-"`
	// Until is when time alone may change the answer. It may be zero.
	Until time.Time `json:"-"`
}

// ByHand reports whether the drain is a person's, which no handler takes up.
func (d Departure) ByHand() bool {
	return d.Cause == manual
}

// Inspector looks at one node as a step would. It is given nothing with which to write, or to call AWS.
type Inspector struct {
	t *Termination
}

// NewInspector calls wake whenever an answer that it gave may have changed. Call Close at the end.
func NewInspector(watcher Watcher, node string, wake func()) *Inspector {
	opts := Options{Log: zap.NewNop()}
	return &Inspector{&Termination{opts: opts, log: opts.Log, named: node, view: watcher.Watch(wake)}}
}

// Close releases the inspector's watches.
func (i *Inspector) Close() {
	i.t.view.Close()
}

// Departure says how the node's drain stands. It fails only if the Node has never been seen.
func (i *Inspector) Departure(ctx context.Context) (Departure, error) {
	t := i.t
	err := t.findNamed(ctx)
	if t.node == nil {
		return Departure{}, err
	}
	d := Departure{Node: t.named, Instance: t.instance}
	if t.opts.Surge = t.record.Progress.Surged; err == nil {
		d = t.departure(ctx)
	} else {
		d.Problem = err.Error()
	}
	return d, nil
}

// Forecast says what a drain with these settings would do. podsIn lists a namespace.
func (i *Inspector) Forecast(ctx context.Context, surge bool, timeout time.Duration,
	podsIn func(context.Context, string) ([]*corev1.Pod, error)) (drain.Forecast, error) {
	t := i.t
	if err := t.findNamed(ctx); err != nil {
		return drain.Forecast{}, err
	}
	t.opts.Surge = surge
	in := drain.Input{Now: now(), Cordoned: now(), Start: now(), Node: t.named, Surge: surge}
	in.Deadline = in.Start.Add(timeout)
	if r := t.record; r.exists() && r.Finished.IsZero() && !r.Abandoned {
		in.Cordoned, in.Progress, in.Unheld = r.Started, r.Progress, r.Unheld
	}

	var err error
	if in.Pods, err = t.view.LivePods(ctx, t.named); err != nil {
		return drain.Forecast{}, err
	}
	if err := t.budgetsReadable(ctx); err != nil {
		return drain.Forecast{}, err
	}
	in.Budgets = t.budgets(ctx, in.Pods)
	if in.Handlers, err = t.irreplaceable(ctx); err != nil {
		return drain.Forecast{}, err
	}
	if in.Owners, err = t.owners(ctx, in.Pods); err != nil {
		return drain.Forecast{}, fmt.Errorf("read a pod's Deployment: %w", err)
	}

	var neighbours []*corev1.Pod
	listed := map[string]bool{}
	for _, pod := range in.Pods {
		if listed[pod.Namespace] || drain.IsDaemon(pod) {
			continue
		}
		pods, err := podsIn(ctx, pod.Namespace)
		if err != nil {
			return drain.Forecast{}, err
		}
		neighbours, listed[pod.Namespace] = append(neighbours, pods...), true
	}
	return drain.Foresee(in, neighbours), nil
}

// budgetsReadable matters to an onlooker: a step can do without budgets, since the API server refuses it.
func (t *Termination) budgetsReadable(ctx context.Context) error {
	_, err := t.view.Budgets(ctx, corev1.NamespaceDefault)
	return err
}

// IsLeaving reports whether the Node may have a Departure.
func IsLeaving(node *corev1.Node) bool {
	_, recorded := node.Annotations[RecordAnnotation]
	_, shuttingDown := readMark(node)
	return recorded || shuttingDown || node.DeletionTimestamp != nil && isGuarded(node)
}

func (t *Termination) departure(ctx context.Context) Departure {
	r, d := t.record, Departure{Node: t.named, Instance: t.instance, Gone: t.gone}
	if !r.exists() || r.Abandoned {
		if terms := t.nodeTerms(); len(terms) > 0 {
			d.Cause, d.Deadline, d.Phase = terms[0].cause, terms[0].deadline, "pending"
		}
		return d
	}

	d.Cause, d.Started, d.Deadline, d.Stages, d.Phase = r.Cause, r.Started, r.Deadline, r.Progress.Stages, "starting"
	if n := len(d.Stages); n > 0 {
		d.Phase = d.Stages[n-1].Name()
	}
	reported := t.node.Annotations[statusAnnotation]
	switch {
	case !r.Finished.IsZero():
		d.Phase, d.Outcome = "finished", string(r.Outcome)
		if d.Outcome == "" {
			d.Outcome = string(drained)
		}
	case r.Paused:
		d.Phase, d.Reported, d.Deadline = "paused", reported, time.Time{}
	case len(d.Stages) > 0 && d.Stages[len(d.Stages)-1].Balancers:
		d.Reported = reported
	case !t.gone:
		plan, _, err := t.planFrom(ctx, t.view.Pods)
		if err == nil {
			err = t.budgetsReadable(ctx)
		}
		if err != nil {
			d.Problem, d.Reported = err.Error(), reported
			break
		}
		d.explain(plan, reported)
	}
	return d
}

// explain takes the planner's account, except that a pod is not stopping until someone has asked it to.
func (d *Departure) explain(plan drain.Plan, reported string) {
	for _, stop := range plan.Stops {
		d.Due = append(d.Due, stop.Pod.Namespace+"/"+stop.Pod.Name)
	}
	for _, o := range plan.Explanation.Obstacles() {
		if !o.Blocking && o.Remedy == "" {
			o.Names = slices.DeleteFunc(o.Names, func(name string) bool { return slices.Contains(d.Due, name) })
		}
		if len(o.Names) > 0 {
			d.Obstacles = append(d.Obstacles, o)
		}
	}
	d.Blocked = plan.Explanation.Blocked()
	if len(d.Due) > 0 && drain.TellsOfRefusal(reported) {
		d.Blocked, d.Reported = true, reported
	}
	if plan.Until.After(time.Now()) {
		d.Until = plan.Until
	}
}
