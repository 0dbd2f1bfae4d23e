package termination

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/offramp/offramp/pkg/drain"
	"github.com/offramp/offramp/pkg/event"
)

// The answers from Kubernetes and AWS that are not failures.
var (
	// ErrStale means that the object changed or went since it was read.
	ErrStale = errors.New("the object has changed")
	// ErrBudget means that a disruption budget refused an eviction.
	ErrBudget = errors.New("a disruption budget is closed")
	// ErrHoldOver means that the lifecycle action was completed or has timed out.
	ErrHoldOver = errors.New("the lifecycle action is over")
)

// Watcher opens views of the cluster.
type Watcher interface {
	// Watch calls wake whenever something that was read through the view changes.
	Watch(wake func()) View
}

// View reads the cluster for one termination. A read that cannot be trusted is an error,
// never an empty answer. What it returns is shared and must not be changed.
type View interface {
	// Nodes returns the Nodes whose providerID names the instance.
	Nodes(ctx context.Context, instance string) ([]*corev1.Node, error)
	NodesNamed(ctx context.Context, name string) ([]*corev1.Node, error)
	// Joined asks the API server, rather than a watch, whether there is such a Node. It reads them all.
	Joined(ctx context.Context, instance string) (bool, error)
	Pods(ctx context.Context, node string) ([]*corev1.Pod, error)
	// LivePods asks the API server rather than a watch.
	LivePods(ctx context.Context, node string) ([]*corev1.Pod, error)
	Budgets(ctx context.Context, namespace string) ([]*policyv1.PodDisruptionBudget, error)
	// Awaiting returns the Nodes whose Waits include the budget.
	Awaiting(ctx context.Context, budget string) ([]*corev1.Node, error)
	// Attached returns those of the claims whose volumes are attached to the node.
	Attached(ctx context.Context, node string, claims []string) ([]string, error)
	// Shared reports whether the claim's volume can be mounted on two nodes at once.
	Shared(ctx context.Context, claim string) (bool, error)
	// Deployment returns nil if there is none of that name.
	Deployment(ctx context.Context, namespace, name string) (*appsv1.Deployment, error)
	// PodsOf returns the pods that the Deployment's ReplicaSets select.
	PodsOf(ctx context.Context, deployment *appsv1.Deployment) ([]*corev1.Pod, error)
	// Replicas returns the pods that run offramp's handler, this one included.
	Replicas(ctx context.Context) ([]Replica, error)
	Close()
}

// Replica is one of offramp's own pods.
type Replica struct {
	Pod *corev1.Pod
	// Node is nil if the pod has none.
	Node *corev1.Node
}

// Cluster changes the cluster. Every write is pinned to the object's UID.
type Cluster interface {
	// UpdateNode writes what differs between two copies of a Node. It fails with ErrStale
	// if one of those fields, the record or the boot id is no longer as it was in before.
	UpdateNode(ctx context.Context, before, after *corev1.Node) (*corev1.Node, error)
	DeleteNode(ctx context.Context, node *corev1.Node) error
	EvictPod(ctx context.Context, pod *corev1.Pod, grace time.Duration) error
	DeletePod(ctx context.Context, pod *corev1.Pod, grace time.Duration) error
	// DisownPod takes the pod out of its ReplicaSet and marks it; ReturnPod undoes both.
	DisownPod(ctx context.Context, pod *corev1.Pod, mark drain.SurgeMark) error
	ReturnPod(ctx context.Context, pod *corev1.Pod, mark drain.SurgeMark) error
	// CreateEvent fails with ErrStale if an Event of that name exists.
	CreateEvent(ctx context.Context, e *corev1.Event) error
}

// Hooks holds and releases instances.
type Hooks interface {
	Heartbeat(ctx context.Context, instance string, hook event.Hook) error
	// Complete takes CONTINUE or ABANDON.
	Complete(ctx context.Context, instance string, hook event.Hook, result string) error
	Timeouts(ctx context.Context, hook event.Hook) (Timeouts, error)
}

// Timeouts are a hook's limits: between two heartbeats, and in all.
type Timeouts struct {
	Heartbeat, Global time.Duration
	// Abandons is set if the result of a timeout is ABANDON.
	Abandons bool
	// Launching is set for a hook that holds instances on their way in.
	Launching bool
}

// Fleet answers questions about groups and instances, off the usual path.
type Fleet interface {
	Owner(ctx context.Context, group string) (Owner, error)
	// Machine may give the Power with an error, if only the group could not be asked.
	Machine(ctx context.Context, instance string) (Machine, error)
	TerminatingHooks(ctx context.Context, group string) ([]string, error)
	// Terminate asks the instance's group to replace it.
	Terminate(ctx context.Context, instance string) error
}

// Owner is the cluster that a group's tags name.
type Owner int

// A group that does not exist is nobody's.
const (
	Nobodys Owner = iota
	Ours
	Theirs
)

// Machine is what AWS says of an instance.
type Machine struct {
	Power Power
	// Launched is when it last started.
	Launched time.Time
	// Group and Membership are looked up only while it is running.
	Group      string
	Membership Membership
}

// Power is an instance's state in EC2, in EC2's words. It is empty for one that EC2 does not know.
type Power string

// The states that matter.
const (
	Running      Power = "running"
	Stopping     Power = "stopping"
	Stopped      Power = "stopped"
	ShuttingDown Power = "shutting-down"
	Terminated   Power = "terminated"
)

// Membership is an instance's standing in its Auto Scaling group.
type Membership int

const (
	// NoGroup is also what a detached instance is in, or one on standby: no hook will run for it.
	NoGroup Membership = iota
	// InService includes an instance that is on its way back into service.
	InService
	// Leaving instances are being terminated.
	Leaving
	// Parked covers a warm pool, and every state that says nothing certain.
	Parked
)

// Metrics counts what happens.
type Metrics interface {
	// Nodes adds to the numbers of nodes that are draining and blocked.
	Nodes(draining, blocked int)
	Finished(Summary)
}
