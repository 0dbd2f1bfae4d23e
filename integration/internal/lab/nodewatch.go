package lab

import (
	"context"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// nodeWatch turns versions of Nodes into timeline entries. They come from a watch and from the
// proxy; whichever is first counts.
type nodeWatch struct {
	recorder *recorder

	mu        sync.Mutex
	states    map[string]nodeState
	deletions map[string]int // In flight, by Node.
}

type nodeState struct {
	uid                                 types.UID
	version                             uint64
	present, cordoned, excluded, sealed bool
	outOfService                        bool
}

func (w *nodeWatch) changed(node *corev1.Node, gone bool) {
	version, _ := strconv.ParseUint(node.ResourceVersion, 10, 64) // An etcd revision.
	exclusion, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	if value, err := strconv.ParseBool(exclusion); err == nil {
		excluded = value
	}
	seal := node.Labels[SealLabel]
	now := nodeState{
		uid: node.UID, version: version, present: !gone,
		cordoned: node.Spec.Unschedulable, excluded: excluded, sealed: seal != "" && seal == node.Status.NodeInfo.BootID,
		outOfService: slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService }),
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	was := w.states[node.Name]
	if version <= was.version || was.uid == now.uid && !was.present {
		return
	}
	w.states[node.Name] = now
	if was.uid != now.uid {
		w.note(node.Name, was.present, false, NodeJoined, NodeDeleted)
		was = nodeState{}
	}
	w.note(node.Name, was.present, true, NodeJoined, NodeDeleted)
	w.note(node.Name, was.cordoned, now.cordoned, NodeCordoned, NodeUncordoned)
	w.note(node.Name, was.excluded, now.excluded, NodeExcluded, NodeIncluded)
	w.note(node.Name, was.sealed, now.sealed, NodeSealed, NodeUnsealed)
	w.note(node.Name, was.outOfService, now.outOfService, NodeOutOfService, NodeInService)
	w.note(node.Name, true, now.present, NodeJoined, NodeDeleted)
}

// refresh reads a Node that has just been written. If the read fails, the watch will tell.
func (w *nodeWatch) refresh(ctx context.Context, nodes typedcorev1.NodeInterface, name string) {
	node, err := nodes.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		w.changed(node, false)
	}
	if !apierrors.IsNotFound(err) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	state := w.states[name]
	w.note(name, state.present, false, NodeJoined, NodeDeleted)
	state.present = false
	w.states[name] = state
}

// deleting has a Node count as deleted while the call is in flight: a binding that slips in
// behind the seal can reach the kubelet before the news of the deletion does.
func (w *nodeWatch) deleting(name string) (done func()) {
	add := func(n int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.deletions[name] += n
	}
	add(1)
	return func() { add(-1) }
}

func (w *nodeWatch) deleted(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	state, known := w.states[name]
	return known && !state.present || w.deletions[name] > 0
}

func (w *nodeWatch) outOfService(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.states[name].present && w.states[name].outOfService
}

func (w *nodeWatch) note(node string, was, is bool, on, off Kind) {
	switch {
	case is && !was:
		w.recorder.add(Entry{Kind: on, Node: node})
	case was && !is:
		w.recorder.add(Entry{Kind: off, Node: node})
	}
}
