package integration_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/offramp/offramp/integration/internal/lab"
)

func TestADaemonSetCanRollOnANodeWhoseWorkloadsAreStillLeaving(t *testing.T) {
	l := newLab(t)
	leaving, _ := l.Node(), l.Node()
	logs := runLogShipper(l)
	web := l.Deployment("web", lab.On(leaving)).Budget(lab.MaxUnavailable(0))
	l.Serve()
	l.ScaleIn(leaving)
	awaitExplanation(l, leaving, "Held by budget default/web")

	logs.Roll()
	rolled := l.Timeline.On(leaving).App("logs").Kind(lab.PodReady).WaitCount(2)[1]
	web.DeleteBudget()

	on := awaitDrained(l, leaving)
	l.InOrder(stopsOf(on, "web"), on.Kind(lab.NodeSealed), stopsOf(on.Since(rolled.At), "logs"), on.Kind(lab.NodeDeleted), on.Kind(lab.HookCompleted))
	on.App("logs").Kind(lab.PodStarted).WantCount(2)
	on.App("logs").Kind(lab.PodStopped).WantCount(2)
}

func TestAWorkloadThatToleratesEverythingDoesNotReturnToTheNode(t *testing.T) {
	l := newLab(t)
	leaving := l.Node() // The only one, so the scheduler has no better idea.
	l.DaemonSet("exporter", lab.StopTime(time.Second))
	l.Deployment("web", lab.On(leaving))
	l.Deployment("clingy", lab.On(leaving), lab.TolerateEverything())
	h := l.Serve()
	l.ScaleIn(leaving)

	on := awaitDrained(l, leaving)
	l.InOrder(
		stopsOf(on, "web"), on.Kind(lab.NodeSealed), stopsOf(on, "clingy"), stopsOf(on, "exporter"),
		on.Kind(lab.NodeDeleted), on.Kind(lab.HookCompleted),
	)
	on.App("clingy").Kind(lab.PodBound).WantCount(1)
	wantQuietDrain(t, h, leaving)
}

func TestWithoutTheSealEachPodIsStoppedOnceAndItsReplacementIsLeftRunning(t *testing.T) {
	l := newLab(t, lab.WithoutSeal())
	leaving := l.Node()
	runCNI(l)
	runLogShipper(l)
	l.Deployment("clingy", lab.On(leaving), lab.TolerateEverything())
	cniEviction := l.Intercept(evictionOf(l.Timeline.App("cni").First().Pod))
	h := l.Serve()
	l.ScaleIn(leaving)

	// Keep the drain from ending before the replacements are there to be chased.
	cniEviction.Wait()
	l.Timeline.App("clingy", "logs").Kind(lab.PodStarted).WaitCount(4)
	cniEviction.Release()

	on := awaitDrained(l, leaving)
	wantNodeOutlivesMachine(l, leaving)
	stops := on.Kind(lab.PodSignalled, lab.PodStopped)
	l.InOrder(stops.App("clingy"), stops.App("logs"), stops.App("cni"), on.Kind(lab.HookCompleted))
	on.Kind(lab.PodStopped).WantCount(3)
	if evictions := l.API.Calls(lab.Evictions()); len(evictions) != 3 {
		t.Errorf("want three evictions, got %v", evictions)
	}
	wantPhrases(t, wantDrainSummary(t, l, h, leaving, "drained"), "replaced pods that were already stopped", "offramp manifests")
}

func TestTheSealBindsOneBootOfOneNode(t *testing.T) {
	l := newLab(t)
	leaving, staying := l.Node(), l.Node()
	runCNI(l, lab.On(leaving))
	logs := runLogShipper(l, lab.On(leaving))
	allowCNI := l.API.Fail(evictionOf(l.Timeline.App("cni").First().Pod), http.StatusInternalServerError)
	h := l.Serve()
	l.ScaleIn(leaving)
	on := l.Timeline.On(leaving)
	stopped := on.App("logs").Kind(lab.PodGone).Wait()
	h.Stop() // The seal has to lapse with no help.

	l.Wait("a replacement for the log shipper", lab.Patience, func() bool {
		pods := logs.Pods()
		return len(pods) == 1 && pods[0].UID != stopped.UID
	})
	l.Deployment("elsewhere", lab.On(staying))
	l.Sleep(time.Second)
	on.App("logs").Kind(lab.PodBound).WantCount(1)

	leaving.Reboot()
	returned := on.App("logs").Kind(lab.PodReady).WaitCount(2)[1]

	// The hook still holds the instance, so the next handler seals the new boot.
	allowCNI()
	l.Serve()
	awaitDrained(l, leaving)
	again := on.Since(returned.At)
	l.InOrder(again.Kind(lab.NodeSealed), stopsOf(again, "logs"), again.App("cni").Kind(lab.PodStopped), on.Kind(lab.NodeDeleted), on.Kind(lab.HookCompleted))
	on.App("logs").Kind(lab.PodBound).WantCount(2)
}

// A pod that names its node in its spec passes both the cordon and the seal.
func TestPodsThatArriveLateAreStoppedBeforeTheNodeGoes(t *testing.T) {
	l := newLab(t)
	leaving := l.Node()
	runCNI(l)
	runLogShipper(l, lab.StopTime(time.Second))
	logsEviction := l.Intercept(lab.Evictions())
	h := l.Serve()
	l.ScaleIn(leaving)

	logsEviction.Wait()
	l.Pod("late", lab.On(leaving), lab.StopTime(2*time.Second))
	lastLook := l.Intercept(lab.Match{Verb: lab.List, Resource: "pods"})
	logsEviction.Release()

	lastLook.Wait()
	l.Pod("last", lab.On(leaving))
	lastLook.Release()

	on := awaitDrained(l, leaving)
	l.InOrder(on.Kind(lab.NodeSealed), stopsOf(on, "late"), stopsOf(on, "cni"), stopsOf(on, "last"), on.Kind(lab.NodeDeleted), on.Kind(lab.HookCompleted))
	on.Kind(lab.PodStopped).WantCount(4)
	wantQuietDrain(t, h, leaving)
}

func TestAPodThatLandsAsTheNodeIsSealedKeepsItsDaemons(t *testing.T) {
	l := newLab(t)
	leaving := l.Node()
	runCNI(l)
	// The first patch is the cordon. With no workloads, the second is the seal.
	sealing := l.Intercept(nodePatchesOf(leaving).Nth(2))
	l.Serve()
	l.ScaleIn(leaving)

	sealing.Wait()
	l.Pod("late", lab.On(leaving))
	sealing.Release()

	on := awaitDrained(l, leaving)
	l.InOrder(on.Kind(lab.NodeSealed), stopsOf(on, "late"), stopsOf(on, "cni"), on.Kind(lab.NodeDeleted))
}
