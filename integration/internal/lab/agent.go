package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
)

// AgentApp names the agent's DaemonSet and its service account.
const AgentApp = "offramp-agent"

// Agent is a process of `offramp agent`, with the logind of its machine.
type Agent struct {
	*Handler
	logind *logind
	button *os.File // nil if the agent may not read it.
	start  func()
}

type agentSettings struct {
	args                    []string
	limit                   time.Duration
	asKubelet               bool
	button, kubeletShutdown bool
}

// AgentOption shapes an agent.
type AgentOption func(*agentSettings)

// AgentFlags adds to the agent's command line.
func AgentFlags(args ...string) AgentOption { return func(s *agentSettings) { s.args = args } }

// LogindLimit adds a drop-in that overrides the agent's.
func LogindLimit(limit time.Duration) AgentOption { return func(s *agentSettings) { s.limit = limit } }

// AsKubelet gives the agent the kubelet's identity and no pod, as the systemd unit does.
func AsKubelet() AgentOption { return func(s *agentSettings) { s.asKubelet = true } }

// ReadsPowerButton lets the agent open the button's device.
func ReadsPowerButton() AgentOption { return func(s *agentSettings) { s.button = true } }

// KubeletShutdown has the kubelet hold its own lock from the start.
func KubeletShutdown() AgentOption { return func(s *agentSettings) { s.kubeletShutdown = true } }

// Agent runs the agent on a node, and returns once it has its lock. From then on a Shutdown waits
// for that lock. The agent ends with the boot: after a reboot, start another.
func (l *Lab) Agent(node *Node, options ...AgentOption) *Agent {
	l.t.Helper()
	var settings agentSettings
	for _, option := range options {
		option(&settings)
	}
	dir, err := os.MkdirTemp(l.plane.dir.path, "agent")
	l.Must(err)
	a := &Agent{logind: l.startLogind(dir)}
	a.button = l.makeInputs(dir, settings.button)
	a.logind.kubelet.Store(settings.kubeletShutdown)
	if settings.limit > 0 {
		l.Must(os.Mkdir(a.logind.configDir, 0o700))
		text := fmt.Appendf(nil, "[Login]\nInhibitDelayMaxSec=%.0f\n", settings.limit.Seconds())
		l.Must(os.WriteFile(filepath.Join(a.logind.configDir, "zzz-override.conf"), text, 0o600))
	}
	bootID, kubeconfig := filepath.Join(dir, "boot_id"), filepath.Join(dir, "kubeconfig")
	l.Must(os.WriteFile(bootID, []byte(node.BootID()+"\n"), 0o600))
	var token string
	if settings.asKubelet {
		token = l.plane.credentials.adminToken
		node.WriteKubeletConfig(kubeconfig, l.API.url)
	} else {
		token = l.agentToken(node)
		l.Must(l.plane.credentials.writeKubeconfig(kubeconfig, l.API.url, token))
	}

	args := append([]string{"agent", "--logind-config-dir", a.logind.configDir, "--boot-id-file", bootID, "--device-root", dir}, settings.args...)
	env := []string{"NODE_NAME=" + node.Name, "KUBECONFIG=" + kubeconfig, "DBUS_SYSTEM_BUS_ADDRESS=" + a.logind.address}
	a.start = func() {
		h := &Handler{lab: l, number: len(l.handlers) + 1}
		l.Must(l.API.introduce(h, token, func() (err error) {
			h.process, err = startProcess(l.pool.Binary(), args, env, h.logged)
			return err
		}))
		a.Handler, l.handlers = h, append(l.handlers, h)
		a.WaitLog("Holding a shutdown lock")
	}
	a.start()
	node.BeforePowerOff = a.delayShutdown
	return a
}

// Crash kills the agent, and starts another in the same boot.
func (a *Agent) Crash() {
	a.Kill()
	a.start()
}

// WriteKubeletConfig writes a kubeconfig that acts as the node's kubelet, for the API server at
// the given address.
func (n *Node) WriteKubeletConfig(path, server string) {
	l := n.lab
	l.t.Helper()
	l.Must(l.plane.credentials.writeKubeconfig(path, server, l.plane.credentials.adminToken))
	config, err := clientcmd.LoadFromFile(path)
	l.Must(err)
	user := config.AuthInfos[config.CurrentContext]
	user.Impersonate, user.ImpersonateGroups = "system:node:"+n.Name, []string{"system:nodes"}
	config.Clusters[config.CurrentContext].TLSServerName = "127.0.0.1"
	l.Must(clientcmd.WriteToFile(*config, path))
}

// agentToken returns a token that is bound to the agent's pod on the node, as a kubelet would mount.
func (l *Lab) agentToken(node *Node) string {
	l.t.Helper()
	namespace := l.settings.namespace
	if _, err := l.Client.AppsV1().DaemonSets(namespace).Get(l.ctx, AgentApp, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		l.DaemonSet(AgentApp, Namespace(namespace), ServiceAccount(AgentApp), TolerateEverything(), NodeCritical(), HostNetwork())
	}
	var pods *corev1.PodList
	l.Must(poll(l.ctx, "the agent's pod on "+node.Name, Patience, func() (_ bool, err error) {
		pods, err = l.Client.CoreV1().Pods(namespace).List(l.ctx, metav1.ListOptions{
			FieldSelector: "spec.serviceAccountName=" + AgentApp + ",spec.nodeName=" + node.Name,
		})
		return err == nil && len(pods.Items) > 0, err
	}))
	request, err := l.Client.CoreV1().ServiceAccounts(namespace).CreateToken(l.ctx, AgentApp, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pods.Items[0].Name, UID: pods.Items[0].UID},
		},
	}, metav1.CreateOptions{})
	l.Must(err)
	return request.Status.Token
}

// delayShutdown does what logind does between the power button and the power going.
func (a *Agent) delayShutdown() {
	limit := a.logind.currentLimit()
	if a.logind.conn.Emit(logindPath, prepare, true) == nil {
		_ = poll(a.lab.ctx, "the lock", limit, func() (bool, error) { return !a.Locked(), nil }) // The machine goes either way.
	}
	a.process.kill()
	a.logind.stop()
}

// Announce tells the agent that a shutdown has begun or been called off, and leaves the power on.
func (a *Agent) Announce(shuttingDown bool) {
	a.lab.t.Helper()
	a.lab.Must(a.logind.conn.Emit(logindPath, prepare, shuttingDown))
}

// Locked reports whether a shutdown would be delayed.
func (a *Agent) Locked() bool { return a.logind.held(shutdownLock) }

// StopBus ends the dbus-daemon.
func (a *Agent) StopBus() { a.logind.daemon.kill() }

// atClose runs do when the lab closes.
func (t *tasks) atClose(do func()) {
	t.start(func(ctx context.Context) error {
		<-ctx.Done()
		do()
		return nil
	})
}
