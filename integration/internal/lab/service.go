package lab

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// What happens to a workload's Service.
const (
	ServiceUp   Kind = "service has a ready endpoint"
	ServiceDown Kind = "service has no ready endpoint"
)

// Service puts a Service in front of the workload, waits until it is up, and records from then on
// each time that it goes down or comes up.
func (w *Workload) Service() *Workload {
	l := w.lab
	l.t.Helper()
	from := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + w.Name, ResourceVersion: "0"}
	changes, err := l.Client.DiscoveryV1().EndpointSlices(w.Namespace).Watch(l.ctx, from)
	l.Must(err)
	l.tasks.start(func(context.Context) error {
		serving, wasUp := map[string]bool{}, false
		for change := range changes.ResultChan() { // It is closed with the lab.
			slice, ok := change.Object.(*discoveryv1.EndpointSlice)
			if !ok {
				continue
			}
			delete(serving, slice.Name)
			if change.Type != watch.Deleted && slices.ContainsFunc(slice.Endpoints, endpointReady) {
				serving[slice.Name] = true
			}
			switch up := len(serving) > 0; {
			case up && !wasUp:
				l.recorder.add(Entry{Kind: ServiceUp, App: w.Name})
			case wasUp && !up:
				l.recorder.add(Entry{Kind: ServiceDown, App: w.Name})
			}
			wasUp = len(serving) > 0
		}
		return errors.New("the watch on the endpoints of " + w.Name + " ended")
	})

	_, err = l.Client.CoreV1().Services(w.Namespace).Create(l.ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Spec:       corev1.ServiceSpec{Selector: w.selector().MatchLabels, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	l.Must(err)
	l.Timeline.App(w.Name).Kind(ServiceUp).Wait()
	return w
}

func endpointReady(e discoveryv1.Endpoint) bool {
	return e.Conditions.Ready == nil || *e.Conditions.Ready
}
