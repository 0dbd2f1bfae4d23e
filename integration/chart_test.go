package integration_test

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/offramp/offramp/integration/internal/awslab"
	"github.com/offramp/offramp/integration/internal/lab"
)

// helmRelease is the chart on a lab's API server. The kubelet stand-in runs no containers, so serve plays one.
type helmRelease struct {
	t                *testing.T
	lab              *lab.Lab
	chart, namespace string
}

func (r helmRelease) helm(args ...string) {
	r.t.Helper()
	if out, err := runHelm(r.t, r.lab.AdminKubeconfig(), append(args, "--namespace="+r.namespace)...); err != nil {
		r.t.Fatalf("helm %v: %v\n%s", args, err, out)
	}
}

func (r helmRelease) install(args ...string) {
	r.t.Helper()
	required := "--set=image.repository=registry.invalid/offramp,clusterName=" + lab.ClusterName + ",queueURL=" + r.lab.Queue.URL()
	r.helm(append([]string{"install", "offramp", r.chart, required, "--wait", "--timeout=2m"}, args...)...)
	r.lab.WaitSeal()
}

func (r helmRelease) upgrade(args ...string) {
	r.t.Helper()
	r.helm(append([]string{"upgrade", "offramp", r.chart, "--reuse-values", "--timeout=2m"}, args...)...)
}

// uninstall plays the container of the chart's last Job, with that Job's own rights.
func (r helmRelease) uninstall() {
	t, pods := r.t, r.lab.Client.CoreV1().Pods(r.namespace)
	t.Helper()
	finished := make(chan error, 1)
	go func() {
		out, err := runHelm(t, r.lab.AdminKubeconfig(), "uninstall", "offramp", "--namespace="+r.namespace)
		if err != nil {
			err = fmt.Errorf("helm uninstall: %w\n%s", err, out)
		}
		finished <- err
	}()

	var pod corev1.Pod
	r.lab.Wait("the Job's pod", lab.Patience, func() bool {
		list, err := pods.List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=offramp-uninstall", FieldSelector: "status.phase=Running"})
		if err == nil && len(list.Items) > 0 {
			pod = list.Items[0]
		}
		return pod.Name != ""
	})
	config, err := clientcmd.LoadFromFile(r.lab.AdminKubeconfig())
	if err != nil {
		t.Fatal(err)
	}
	for _, user := range config.AuthInfos {
		user.Impersonate = "system:serviceaccount:" + r.namespace + ":" + pod.Spec.ServiceAccountName
	}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := clientcmd.WriteToFile(*config, kubeconfig); err != nil {
		t.Fatal(err)
	}
	if _, stderr, code := runWithOnlyEnv(t, strings.Join(pod.Spec.Containers[0].Args, " "), "KUBECONFIG="+kubeconfig); code != 0 {
		t.Errorf("the Job exited with %d: %s", code, stderr)
	}

	_, err = pods.Patch(t.Context(), pod.Name, types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status")
	if err := errors.Join(err, <-finished); err != nil {
		t.Fatal(err)
	}
}

// pods waits until there are exactly so many, all running.
func (r helmRelease) pods(count int) (pods []corev1.Pod) {
	r.t.Helper()
	r.lab.Wait(fmt.Sprint(count, " pods of the chart"), lab.Patience, func() bool {
		list, err := r.lab.Client.CoreV1().Pods(r.namespace).List(r.t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=offramp"})
		if err != nil {
			r.t.Fatal(err)
		}
		pods = list.Items
		return len(pods) == count && !slices.ContainsFunc(pods, func(p corev1.Pod) bool {
			return p.DeletionTimestamp != nil || p.Status.Phase != corev1.PodRunning
		})
	})
	return pods
}

// addBrokenReplica adds a third that is not Ready, which must not close the budget.
func (r helmRelease) addBrokenReplica(two []corev1.Pod) {
	r.t.Helper()
	r.upgrade("--set=replicas=3")
	third := slices.DeleteFunc(r.pods(3), func(p corev1.Pod) bool { return p.UID == two[0].UID || p.UID == two[1].UID })[0]
	patch := []byte(`{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`)
	_, err := r.lab.Client.CoreV1().Pods(r.namespace).Patch(r.t.Context(), third.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		r.t.Fatal(err)
	}
	r.lab.Wait("the budget to see it", lab.Patience, func() bool {
		budget, err := r.lab.Client.PolicyV1().PodDisruptionBudgets(r.namespace).Get(r.t.Context(), "offramp", metav1.GetOptions{})
		return err == nil && budget.Status.ExpectedPods == 3 && budget.Status.CurrentHealthy == 2
	})
}

// serve runs a binary with the pod's arguments and environment, but on a loopback port of the lab's.
func (r helmRelease) serve(binary string, pod corev1.Pod) *lab.Handler {
	r.t.Helper()
	container := pod.Spec.Containers[0]
	fromChart := slices.DeleteFunc(chartEnv(container), func(v string) bool { return strings.HasPrefix(v, "OFFRAMP_HTTP_ADDR=") })
	h := r.lab.StartProgram(binary, container.Args, append([]string{"OFFRAMP_QUEUE_URL=", "OFFRAMP_CLUSTER_NAME="}, fromChart...)...)
	h.WaitLog("Serving")
	return h
}

func wantChartProbe(t *testing.T, h *lab.Handler, probe *corev1.Probe, want int) {
	t.Helper()
	if status, body := h.Get(probe.HTTPGet.Path); status != want {
		t.Errorf("%s answered %d, want %d: %s", probe.HTTPGet.Path, status, want, body)
	}
}

// enforceRestrictedPods makes a namespace, and proves that it refuses an ordinary pod.
func enforceRestrictedPods(t *testing.T, l *lab.Lab, name string) {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	if _, err := l.Client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "ordinary"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "stand-in"}}}}
	l.Wait("Pod Security to refuse an ordinary pod", lab.Patience, func() bool {
		_, err := l.Client.CoreV1().Pods(name).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "violates PodSecurity")
	})
}

func TestTheChartInARestrictedNamespaceDrainsItsOwnNodeAfterAReinstall(t *testing.T) {
	const namespace = "platform"
	l := newLab(t, lab.WithoutManifests(namespace), lab.Hooks(awslab.Hook{Name: "drain", Heartbeat: 5 * time.Minute, DefaultResult: "CONTINUE"}))
	l.Nodes(3)
	leaving := l.Node(lab.NodeLabel(corev1.LabelTopologyZone, "another"))
	enforceRestrictedPods(t, l, namespace)
	release := helmRelease{t, l, chartSource, namespace}

	// For some built-in kinds, the API server stops following a policy's parameters for good once
	// its binding has gone (kubernetes/kubernetes#130887). Nodes must not be among them.
	release.install("--set=replicas=0")
	leaving.Patch(`{"metadata":{"finalizers":["offramp/guard"],"labels":{"offramp/sealed":"earlier"}}}`)
	release.uninstall()
	if node := leaving.Object(); len(node.Finalizers) > 0 || node.Labels["offramp/sealed"] != "" {
		t.Errorf("uninstalling left finalizers %v and labels %v", node.Finalizers, node.Labels)
	}
	l.Sleep(3 * time.Second) // It looks once a second.
	release.install("--set=hookNames={drain}")

	pods := release.pods(2)
	if (pods[0].Spec.NodeName == leaving.Name) == (pods[1].Spec.NodeName == leaving.Name) {
		t.Fatalf("the replicas are on %s and %s, want one in each zone", pods[0].Spec.NodeName, pods[1].Spec.NodeName)
	}
	runCNI(l)
	l.Deployment("web", lab.On(leaving))
	h := release.serve(pool.Binary(), pods[0])
	wantChartProbe(t, h, pods[0].Spec.Containers[0].ReadinessProbe, http.StatusOK)

	release.addBrokenReplica(pods)
	l.ScaleIn(leaving)

	on := awaitDrained(l, leaving)
	l.InOrder(stopsOf(on, "web", "offramp"), on.Kind(lab.NodeSealed), stopsOf(on, "cni"), on.Kind(lab.NodeDeleted), on.Kind(lab.HookCompleted))
	on.App("cni").Kind(lab.PodBound).WantCount(1)
	l.Timeline.App("offramp").WantReady(1)
	wantQuietDrain(t, h, leaving)
	wantDrainSummary(t, l, h, leaving, "drained")
}

func TestTheChartsPauseRollsOutWithEveryNodeCordonedAndTheAPIUnreachable(t *testing.T) {
	l := newLab(t, lab.WithoutManifests(metav1.NamespaceSystem))
	nodes := l.Nodes(2)
	release := helmRelease{t, l, chartSource, metav1.NamespaceSystem}
	release.install()
	before := release.pods(2)
	if before[0].Spec.NodeName == before[1].Spec.NodeName {
		t.Errorf("both replicas are on %s", before[0].Spec.NodeName)
	}

	sealed := l.Node()
	sealed.Patch(`{"metadata":{"labels":{"` + lab.SealLabel + `":"` + sealed.Object().Status.NodeInfo.BootID + `"}}}`)
	for _, node := range append(nodes, sealed) {
		node.Cordon()
	}
	release.upgrade("--set=paused=true", "--wait")
	after := release.pods(2)
	l.Timeline.App("offramp").WantReady(2)

	l.API.Down()
	for _, c := range []struct {
		pod   corev1.Pod
		ready int
	}{{before[0], http.StatusServiceUnavailable}, {after[0], http.StatusOK}} {
		h, container := release.serve(pool.Binary(), c.pod), c.pod.Spec.Containers[0]
		wantChartProbe(t, h, container.LivenessProbe, http.StatusOK)
		wantChartProbe(t, h, container.ReadinessProbe, c.ready)
		if paused := len(h.Logs().Containing("Serving, paused")) > 0; paused != (c.ready == http.StatusOK) {
			t.Errorf("%s: paused is %t", c.pod.Name, paused)
		}
	}
}
