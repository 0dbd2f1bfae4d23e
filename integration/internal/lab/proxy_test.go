package lab

import (
	"net/http"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// asHandler returns a client that reaches the API server as a handler does.
func (l *Lab) asHandler() kubernetes.Interface {
	token, err := l.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).
		CreateToken(l.ctx, "offramp", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	l.Must(err)
	config := rest.CopyConfig(l.plane.config)
	config.Host, config.BearerToken = l.API.url, token.Status.Token
	return kubernetes.NewForConfigOrDie(config)
}

func TestTheProxyAddsNoRights(t *testing.T) {
	l := open(t)
	if _, err := l.asHandler().CoreV1().Secrets("default").List(l.ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("got %v, want 403", err)
	}
	calls := l.API.Calls(Match{Verb: List, Resource: "secrets"})
	if len(calls) != 1 || calls[0].Status != http.StatusForbidden || calls[0].Namespace != "default" {
		t.Errorf("got calls %v", calls)
	}
}

func TestANodeWriteIsOnTheTimelineBeforeItsAnswer(t *testing.T) {
	l := open(t)
	node, deleted := l.Node(), make(chan int, 1)
	l.API.After(Match{Verb: Delete, Name: node.Name}, func(Call) { deleted <- l.Timeline.Kind(NodeDeleted).Count() })
	l.Must(l.asHandler().CoreV1().Nodes().Delete(l.ctx, node.Name, metav1.DeleteOptions{}))
	if n := <-deleted; n != 1 {
		t.Errorf("got %d deletions before the answer, want 1", n)
	}
}

func TestTheProxyFailsTheChosenCalls(t *testing.T) {
	l := open(t)
	client := l.asHandler()
	list := func() error {
		return client.CoreV1().RESTClient().Get().Resource("pods").MaxRetries(0).Do(l.ctx).Error()
	}
	l.API.Fail(Match{Verb: Read, Resource: "pods"}.Nth(2), http.StatusInternalServerError)
	if first, second, third := list(), list(), list(); first != nil || !apierrors.IsInternalError(second) || third != nil {
		t.Errorf("got %v, %v, %v; want only the second to be a 500", first, second, third)
	}

	up := l.API.Down()
	if onOldConnection, onNewOne := list(), list(); onOldConnection == nil || onNewOne == nil {
		t.Error("a call passed while the proxy was down")
	}
	up()
	l.Must(list())
}

func TestWatchesStreamUntilCut(t *testing.T) {
	l := open(t)
	nodes, err := l.asHandler().CoreV1().Nodes().Watch(l.ctx, metav1.ListOptions{ResourceVersion: "0"})
	l.Must(err)
	defer nodes.Stop()
	l.Node()
	for timeout := time.After(Patience); ; {
		select {
		case event, open := <-nodes.ResultChan():
			if !open {
				l.Timeline.Kind(NodeJoined).WantCount(1)
				return
			}
			if event.Type == watch.Added {
				l.API.CutWatches()
			}
		case <-timeout:
			t.Fatal("the watch delivered nothing, or was not cut")
		}
	}
}
