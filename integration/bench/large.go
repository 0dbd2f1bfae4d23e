package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp/offramp/integration/internal/lab"
)

const (
	largeNodes = 5000
	// idleFor takes in two sweeps.
	idleFor = 130 * time.Second
	// statusEvery is how often a kubelet reports a status that has not changed.
	statusEvery = 5 * time.Minute
	placements  = 101
)

// large is what offramp costs in a large cluster.
type large struct {
	nodeBytes int
	// idle is the handler's usage while nothing leaves. Its Peak includes the start.
	idle      lab.Usage
	idleLists int
	// These run from a Lambda invocation's event to its cordon, by how the Node is named.
	byID, byAddress, byList   time.Duration
	findingPeak, sweepingPeak uint64
}

func (b *bench) large() (large, error) {
	var figures large
	err := b.pool.Run(b.ctx, func(l *lab.Lab) {
		nodes := l.Nodes(largeNodes, lab.Realistic())
		figures.nodeBytes = nodes[0].Object().Size()
		figures.rest(l, nodes)
		figures.find(l, l.Nodes(b.runs, lab.NamedByInstance()), l.Nodes(b.runs, lab.NamedByAddress()), nodes[:1])
	}, lab.Disposable())
	if err != nil {
		return figures, fmt.Errorf("a cluster of %d Nodes: %w", largeNodes, err)
	}
	return figures, nil
}

// rest leaves a handler idle while the kubelets report and its watches expire.
func (f *large) rest(l *lab.Lab, nodes []*lab.Node) {
	l.API.ExpireWatches(idleFor / 4)
	h := serve(l)
	l.Wait("the watch on Nodes", lab.Patience, func() bool { return len(l.API.Calls(lab.Match{Verb: lab.Watch, Resource: "nodes"})) > 0 })
	lists := lab.Match{Verb: lab.List}
	started, listed := h.Usage(), len(l.API.Calls(lists))

	reports := time.NewTicker(statusEvery / largeNodes)
	defer reports.Stop()
	count := int(idleFor / (statusEvery / largeNodes))
	for _, node := range nodes[:count] {
		node.Patch(fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, (<-reports.C).UTC().Format(time.RFC3339)), "status")
	}
	f.idle, f.idleLists = h.Usage(), len(l.API.Calls(lists))-listed
	f.idle.CPU -= started.CPU
	h.Stop()
}

func (f *large) find(l *lab.Lab, byID, byAddress, others []*lab.Node) {
	function := l.Lambda(2 * time.Minute)
	function.Poll()
	untilCordon := func(leaving []*lab.Node) time.Duration {
		var took []time.Duration
		for _, node := range leaving {
			l.Pod("on-"+node.InstanceID, lab.On(node))
			l.Sleep(settle)
			start, invoked := time.Now(), len(function.Invocations())
			l.ScaleIn(node)
			took = append(took, l.Timeline.On(node).Kind(lab.NodeCordoned).Wait().At.Sub(start))
			l.Wait("the invocation to end", lab.Patience, func() bool { return len(function.Invocations()) > invoked })
		}
		return median(took)
	}
	f.byID, f.byAddress = untilCordon(byID), untilCordon(byAddress)
	f.findingPeak, f.byList = function.Usage().Peak, untilCordon(others)
	function.Invoke(lab.Schedule)
	f.sweepingPeak = function.Usage().Peak
}

// place creates pods one at a time, and returns the median time to a binding.
func place(l *lab.Lab, app string) time.Duration {
	l.Sleep(5 * settle)
	var took []time.Duration
	for i := range placements {
		start := time.Now()
		_, err := l.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(l.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(app, "-", i), Labels: map[string]string{"app": app}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "stand-in"}}},
		}, metav1.CreateOptions{})
		l.Must(err)
		took = append(took, l.Timeline.App(app).Kind(lab.PodBound).WaitCount(i + 1)[i].At.Sub(start))
	}
	// The next pods must find the cluster as these did.
	l.Must(l.Client.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(l.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	progress("placing %s: %s", app, median(took))
	return median(took)
}
