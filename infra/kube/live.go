package kube

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// crowdSize is the number of open views from which their reads of etcd would add up.
	crowdSize = 10
	// crowdMemory lets the last of a crowd count as part of it.
	crowdMemory = 10 * time.Second
)

// crowd counts the open views.
type crowd struct {
	mu      sync.Mutex
	open    int
	thinned time.Time
}

func (c *crowd) add(views int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open >= crowdSize {
		c.thinned = time.Now()
	}
	c.open += views
}

func (c *crowd) present() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open >= crowdSize || time.Since(c.thinned) < crowdMemory
}

// LivePods normally has the API server consult etcd. Before Kubernetes 1.31, or with an old etcd, that
// decodes every pod of the cluster, so a burst would cost the square of its size. In a crowd, the
// server's indexed cache will do, once it has shown that it keeps up by telling us of a pod leaving this node.
func (v *view) LivePods(ctx context.Context, node string) ([]*corev1.Pod, error) {
	scope := podsOn(node)
	opts, queue := metav1.ListOptions{FieldSelector: scope.only.fields}, v.cluster.lanes.scans
	if watched := v.pods[scope]; watched != nil && v.cluster.crowd.present() {
		if version := watched.lastRemoval(); version != "" {
			opts.ResourceVersion, opts.ResourceVersionMatch = version, metav1.ResourceVersionMatchNotOlderThan
			queue = v.cluster.lanes.nodes
		}
	}

	ctx, leave := queue.enter(ctx)
	defer leave()
	list, err := v.cluster.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, opts)
	if err != nil {
		return nil, failure(err, "list the pods of Node "+node)
	}
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	return pods, nil
}
