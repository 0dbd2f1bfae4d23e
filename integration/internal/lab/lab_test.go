package lab

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp/offramp/integration/internal/awslab"
)

// These tests play offramp's part themselves. They take turns on one control plane, so each also
// tests the reset after the last.
var pool *Pool

func TestMain(m *testing.M) {
	var err error
	code := 1
	if pool, err = NewPool(context.Background(), 1); err == nil {
		code, err = m.Run(), pool.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func open(t *testing.T, settings ...Setting) *Lab {
	t.Helper()
	l, err := pool.Open(t.Context(), t, settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			fmt.Fprint(t.Output(), l.Dump())
		}
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

func (l *Lab) evict(pod corev1.Pod) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	return l.Client.CoreV1().Pods(pod.Namespace).EvictV1(l.ctx, eviction)
}

func (n *Node) seal() {
	n.Patch(fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, SealLabel, n.Object().Status.NodeInfo.BootID))
}

func TestABudgetRefusesUntilTheReplacementIsReady(t *testing.T) {
	l := open(t)
	leaving, staying := l.Node(), l.Node()
	pods := l.Deployment("web", On(leaving), Replicas(2), StartTime(time.Second)).Budget(MaxUnavailable(1)).Pods()
	l.Timeline.On(leaving).Kind(PodReady).WantCount(2)
	leaving.Cordon()

	l.Must(l.evict(pods[0]))
	if err := l.evict(pods[1]); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("the second eviction: got %v, want 429", err)
	}
	l.Wait("the budget to open", Patience, func() bool { return l.evict(pods[1]) == nil })

	l.Timeline.On(staying).Kind(PodReady).WaitCount(2)
	l.Timeline.On(leaving).Kind(PodStopped).WaitCount(2)
	l.InOrder(l.Timeline.Kind(NodeCordoned), l.Timeline.Kind(PodSignalled))
	if fewest := l.Timeline.App("web").FewestReady(); fewest != 1 {
		t.Errorf("fewest ready: got %d, want 1", fewest)
	}
}

func TestADaemonComesBackUnlessTheNodeIsSealed(t *testing.T) {
	l := open(t)
	node := l.Node()
	cni := l.DaemonSet("cni", TolerateEverything(), NodeCritical(), HostNetwork())
	started := l.Timeline.Kind(PodStarted)
	node.Cordon()
	l.Must(l.evict(cni.Pods()[0]))
	started.WaitCount(2)
	cni.WaitReady()

	node.seal()
	l.Must(l.evict(cni.Pods()[0]))
	l.Wait("the replacement to be refused", Patience, func() bool {
		return slices.ContainsFunc(cni.Pods(), func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == "" && len(pod.Status.Conditions) > 0
		})
	})
	started.WantCount(2)

	node.Reboot()
	started.WaitCount(3)
	l.InOrder(l.Timeline.Kind(NodeSealed), l.Timeline.Kind(NodeUnsealed))
}

func TestWithoutTheSealADaemonReturnsToASealedNode(t *testing.T) {
	l := open(t, WithoutSeal())
	node := l.Node()
	cni := l.DaemonSet("cni", TolerateEverything(), On(node))
	node.seal()
	l.Must(l.evict(cni.Pods()[0]))
	l.Timeline.Kind(PodStarted).WaitCount(2)
}

func TestAPodIsKilledAtItsGraceEvenIfThatIsCutLater(t *testing.T) {
	l := open(t)
	slow := l.Pod("slow", On(l.Node()), StopTime(time.Hour), Grace(time.Hour), Finalizer("example.com/hold"))
	l.Must(l.evict(slow.Pods()[0]))
	if grace := l.Timeline.Kind(PodSignalled).Wait().Grace; grace != time.Hour {
		t.Errorf("grace: got %s, want 1h", grace)
	}
	l.Must(l.Client.CoreV1().Pods("default").Delete(l.ctx, "slow", *metav1.NewDeleteOptions(1)))

	killed := l.Timeline.Kind(PodKilled).Wait()
	if had := killed.At.Sub(l.Timeline.Kind(PodGraceCut).First().At); had < time.Second {
		t.Errorf("killed %s after the cut, want a second", had)
	}
	l.Wait("the pod to fail, held by its finalizer", Patience, func() bool { return slow.Pods()[0].Status.Phase == corev1.PodFailed })
}

func TestAVolumeFollowsItsPod(t *testing.T) {
	l := open(t)
	leaving, staying := l.Node(), l.Node()
	db := l.StatefulSet("db", On(leaving), Volume(300*time.Millisecond))
	leaving.Cordon()
	l.Must(l.evict(db.Pods()[0]))

	from, to := l.Timeline.On(leaving), l.Timeline.On(staying)
	to.Kind(PodReady).Wait()
	l.InOrder(from.Kind(PodStopped), from.Kind(PodGone), from.Kind(VolumeDetached), to.Kind(VolumeAttached), to.Kind(PodStarted))
	attachments, err := l.Client.StorageV1().VolumeAttachments().List(l.ctx, metav1.ListOptions{})
	l.Must(err)
	if len(attachments.Items) != 1 || attachments.Items[0].Spec.NodeName != staying.Name {
		t.Errorf("got attachments %v, want one on %s", attachments.Items, staying.Name)
	}
}

func TestPodsOutliveTheNodeButNotTheInstance(t *testing.T) {
	l := open(t, HookTimeout(time.Second))
	node := l.Node(NamedByInstance())
	l.Pod("bare", On(node))
	l.MirrorPod("static", node)
	l.Job("batch", On(node), RunTime(10*time.Millisecond))
	l.Timeline.Kind(PodFinished).Wait()

	l.Must(l.Client.CoreV1().Nodes().Delete(l.ctx, node.Name, metav1.DeleteOptions{}))
	l.ScaleIn(node)
	on := l.Timeline.On(node)
	on.Kind(InstanceTerminated).Wait()
	l.InOrder(on.Kind(NodeDeleted), on.Kind(HookTimedOut), on.Kind(PodLost))
	on.App("bare", "static").Kind(PodLost).WantCount(2)
	on.App("batch").Kind(PodLost).WantCount(0)
}

func TestAnInstanceBackFromTheWarmPoolBootsAgain(t *testing.T) {
	l := open(t, HookTimeout(100*time.Millisecond))
	l.Cloud.SetShutdownDelay(10 * time.Millisecond)
	node := l.Node(NotJoined(), NoProviderID())
	if node.Exists() {
		t.Fatal("the Node exists before it has joined")
	}
	node.Join()
	node.SetProviderID()
	l.DaemonSet("logs")
	before := node.Object().Status.NodeInfo.BootID

	l.ScaleInWith(awslab.ScaleIn{To: awslab.WarmPool}, node)
	l.Timeline.Kind(InstanceStopped).Wait()
	l.Group.Return(node.InstanceID)
	l.Timeline.Kind(PodStarted).WaitCount(2)
	l.Wait("a new boot id", Patience, func() bool { return node.Object().Status.NodeInfo.BootID != before })
	if events := node.Events(); len(events) > 0 {
		t.Errorf("got the control plane's Events: %v", events)
	}
}

func TestResetLeavesNothing(t *testing.T) {
	t.Run("make a mess", func(t *testing.T) {
		l := open(t)
		nodes := l.Nodes(3)
		nodes[0].Patch(`{"metadata":{"finalizers":["example.com/hold"]}}`)
		nodes[1].OrphanAttachment("orphan")
		l.Deployment("web", Replicas(10), Finalizer("example.com/hold"), Namespace("shop"), ServiceAccount("web")).Budget(MinAvailable(10))
		l.Deployment("broken", CrashLoop()).Budget(MaxUnavailable(1))
		l.StatefulSet("db", On(nodes...), Volume(time.Hour))
		l.DaemonSet("logs").Roll()
		l.Job("batch", Volume(time.Hour))
	})

	l := open(t)
	l.Sleep(time.Second) // For a controller that would put something back.
	for _, resource := range slices.Concat(testResources(), mixedResources()) {
		list, err := l.plane.dynamic.Resource(resource).List(l.ctx, metav1.ListOptions{})
		l.Must(err)
		for _, object := range list.Items {
			key := objectKey{resource.Resource, object.GetNamespace(), object.GetName()}
			// The node controller reports a Node's removal up to five seconds late.
			if !l.plane.builtIn[key] && object.Object["reason"] != "RemovingNode" {
				t.Errorf("left behind: %v", key)
			}
		}
	}
	_, err := l.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).Get(l.ctx, "offramp", metav1.GetOptions{})
	l.Must(err)
}
