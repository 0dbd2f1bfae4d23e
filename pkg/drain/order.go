package drain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	orderAnnotation = "offramp/order"
	// cordonLag covers a scheduler that had not yet seen the cordon.
	cordonLag = 2 * time.Second
	// afterUsers is how far behind its last user a pod that serves mounts goes.
	afterUsers Phase = 10
	// lastOnPodNetwork leaves the CNI to tear down every pod that it has set up.
	lastOnPodNetwork = networkDaemons - afterUsers
)

// Delay is a pod that goes later than its kind does, for the sake of pods that may be gone by now.
type Delay struct {
	Pod   types.UID `json:"pod"`
	Phase Phase     `json:"phase"`
}

func phaseOf(p *corev1.Pod, cordoned time.Time) (Phase, error) {
	usual, _ := usualPhase(p, cordoned)
	text, ok := p.Annotations[orderAnnotation]
	if !ok {
		return usual, nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return usual, fmt.Errorf("%s is %.40q, not an integer", orderAnnotation, text)
	}
	if usual.behindSeal() {
		// Stopped before the seal, it would only come straight back.
		return max(Phase(n), stragglers), nil
	}
	return Phase(n), nil
}

// usualPhase is the pod's place by what it alone declares, and the reason.
func usualPhase(p *corev1.Pod, cordoned time.Time) (Phase, string) {
	switch host := p.Spec.HostNetwork; {
	case !IsDaemon(p) && toleratesCordon(p):
		return stragglers, "tolerates the cordon"
	// A pod that names its node in its spec passes the cordon with no toleration.
	case !IsDaemon(p) && p.CreationTimestamp.After(cordoned.Add(cordonLag)):
		return stragglers, "arrived after the cordon"
	case !IsDaemon(p):
		return workloads, "ordinary pod"
	case host && servesPods(p):
		return networkDaemons, "gives pods their network, DNS or credentials"
	case servesDNS(p):
		return lastOnPodNetwork, "gives pods their DNS"
	case !isCritical(p) && !servesPods(p):
		return daemons, "DaemonSet pod"
	case !host:
		return criticalDaemons, "system-critical DaemonSet pod"
	case isStorageDriver(p):
	case readsLogs(p):
		return criticalDaemons, "system-critical DaemonSet pod that reads the node's logs"
	case usesNodeServices(p):
		return hostDaemons, "on the host network, but needs the cluster's DNS, credentials or volumes"
	}
	return networkDaemons, "system-critical DaemonSet pod on the host network"
}

// delayProviders moves what serves mounts behind the last pod that has one: first the helper pods, then the drivers.
// Which driver a claim uses takes a read of every PersistentVolume, so each waits for them all.
func delayProviders(pods []pod, earlier []Delay) (delays []Delay) {
	delay := func(provider *pod, isUser func(pod) bool) {
		if _, ordered := provider.Annotations[orderAnnotation]; ordered {
			return
		}
		phase := provider.phase
		for _, d := range earlier {
			if d.Pod == provider.UID {
				phase = max(phase, d.Phase)
			}
		}
		for _, user := range pods {
			if user.phase >= phase && isUser(user) {
				phase = user.phase + afterUsers
			}
		}
		if !provider.Spec.HostNetwork {
			phase = min(phase, lastOnPodNetwork)
		}
		if phase > provider.phase {
			provider.phase, provider.delayed, delays = phase, true, append(delays, Delay{provider.UID, phase})
		}
	}
	mounts := func(p pod) bool { return mountsVolumes(p.Pod) && !isMountHelper(p.Pod) && !isStorageDriver(p.Pod) }
	for i := range pods {
		if isMountHelper(pods[i].Pod) {
			delay(&pods[i], mounts)
		}
	}
	for i, p := range pods {
		switch {
		case isStorageDriver(p.Pod):
			delay(&pods[i], func(user pod) bool { return mounts(user) || isMountHelper(user.Pod) })
		case IsDaemon(p.Pod) && p.Namespace != metav1.NamespaceSystem && !mountsVolumes(p.Pod):
			// Such as Longhorn's manager, which detaches the volumes and then lets its helper go.
			delay(&pods[i], func(user pod) bool { return user.Namespace == p.Namespace && isMountHelper(user.Pod) })
		}
	}
	return delays
}

// PassesCordon reports whether a pod other than a daemon, among these or those that a drain has stopped, could be put back on the node.
func PassesCordon(pods []*corev1.Pod, progress Progress) bool {
	return slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return !IsDaemon(p) && !Outlives(p) && toleratesCordon(p) }) ||
		slices.ContainsFunc(progress.Stages, func(s Stage) bool { return s.Phase == stragglers && s.Pods > 0 })
}

func toleratesCordon(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule) &&
			(t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) &&
			(t.Operator == corev1.TolerationOpExists || t.Value == "")
	})
}
