package integration_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp/offramp/integration/internal/awslab"
	"github.com/offramp/offramp/integration/internal/lab"
)

func TestAMessageCannotPassOneKindOfHookOffAsTheOther(t *testing.T) {
	l := newLab(t, withLaunchHook(), hiddenFromSweep())
	leaving, fresh := l.Node(), l.Node()
	l.Deployment("web", lab.On(leaving, fresh))
	terminating := l.ScaleInWith(awslab.ScaleIn{Lose: true}, leaving)[0]
	runCNI(l, lab.On(fresh), lab.CrashLoop())
	launching := l.Group.HoldLaunch(fresh.InstanceID, false)[0]
	h := l.Serve("OFFRAMP_LAUNCH_HOOKS=true")

	for _, pair := range [][2]awslab.Action{{launching, terminating}, {terminating, launching}} {
		claim, truth := pair[0], pair[1]
		claim.Instance, claim.Hook, claim.Token = truth.Instance, truth.Hook, truth.Token
		l.Queue.Send(claim.Body(awslab.EventBridge))
		h.WaitLog("mistakes a launch hook", truth.Instance)
	}
	l.Wait("only the real launch's message to be left", lab.Patience, func() bool { return len(l.Queue.Messages()) == 1 })
	l.Timeline.Kind(lab.HookCompleted).WantCount(0)
	l.Timeline.On(fresh).Kind(lab.NodeCordoned).WantCount(0)
}

func TestAdviceOnANodeTerminatesNothingUnlessTheSettingSaysSo(t *testing.T) {
	l := newLab(t)
	node := l.Node()
	advice := fmt.Sprintf(`{"risks":[{"cause":"rebalance","bootID":%q,"terminate":"2020-01-01T00:00:00Z"}]}`, node.BootID())
	node.Patch(fmt.Sprintf(`{"metadata":{"annotations":{"offramp/advice":%q}}}`, advice))
	l.Serve()

	l.Wait("the advice to be dropped", lab.Patience, func() bool { return node.Object().Annotations["offramp/advice"] == "" })
	l.Timeline.Kind(lab.HookStarted).WantCount(0)
}

func TestAPodWithEndlessClaimsDoesNotStallItsNode(t *testing.T) {
	l := newLab(t)
	leaving := l.Node()
	l.Pod("hoarder", lab.On(leaving), lab.Template(func(pod *corev1.PodTemplateSpec) {
		for i := range 1200 {
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: fmt.Sprint(strings.Repeat("x", 240), i)}
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", i), VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
		}
	}))
	h := l.Serve()
	l.ScaleIn(leaving)

	awaitDrained(l, leaving).Kind(lab.PodStopped).WantCount(1)
	wantQuietDrain(t, h, leaving)
}
