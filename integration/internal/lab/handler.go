package lab

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Handler is a process of the built offramp.
type Handler struct {
	lab     *Lab
	number  int
	address string
	process *process

	mu   sync.Mutex
	logs Logs
}

// Serve runs `offramp serve` and waits for /healthz. Each of env is NAME=value, and wins over the
// lab's own settings.
func (l *Lab) Serve(env ...string) *Handler {
	l.t.Helper()
	for attempt := 1; ; attempt++ {
		h := l.Start([]string{"serve"}, env...)
		err := poll(l.ctx, "offramp serve to be healthy", Patience, func() (bool, error) {
			status, _, _ := h.get("/healthz") // It fails until the port is open.
			return status == http.StatusOK, h.process.unexpectedExit()
		})
		if !errors.Is(err, errPortTaken) || attempt == 3 {
			l.Must(err)
			return h
		}
	}
}

// Start runs offramp with any arguments, set up as by Serve, and does not wait.
func (l *Lab) Start(args []string, env ...string) *Handler {
	l.t.Helper()
	return l.StartProgram(l.pool.Binary(), args, env...)
}

// StartProgram is Start for a program other than the lab's own build.
func (l *Lab) StartProgram(path string, args []string, env ...string) *Handler {
	l.t.Helper()
	ports, err := freePorts(1)
	l.Must(err)
	h := &Handler{lab: l, number: len(l.handlers) + 1, address: fmt.Sprintf("127.0.0.1:%d", ports[0])}
	token, kubeconfig := l.handlerKubeconfig(fmt.Sprintf("handler-%d", h.number))

	env = slices.Concat(l.Cloud.Env(), []string{
		"HOME=" + l.plane.dir.path,
		"KUBECONFIG=" + kubeconfig,
		"AWS_EC2_METADATA_DISABLED=true",
		"GORACE=halt_on_error=1",
		"OFFRAMP_QUEUE_URL=" + l.Queue.URL(),
		"OFFRAMP_CLUSTER_NAME=" + ClusterName,
		"OFFRAMP_HTTP_ADDR=" + h.address,
	}, env)
	l.Must(l.API.introduce(h, token, func() (err error) {
		h.process, err = startProcess(path, args, env, h.logged)
		return err
	}))
	l.handlers = append(l.handlers, h)
	l.recorder.add(Entry{Kind: HandlerStarted})
	return h
}

// handlerKubeconfig writes a kubeconfig for the proxy, with a new token of offramp's service account.
func (l *Lab) handlerKubeconfig(name string) (token, path string) {
	l.t.Helper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	request, err := l.Client.CoreV1().ServiceAccounts(l.settings.namespace).CreateToken(l.ctx, "offramp", request, metav1.CreateOptions{})
	l.Must(err)
	path = l.plane.dir.file(name + ".kubeconfig")
	server := l.API.url
	if l.settings.direct {
		server = l.plane.config.Host
	}
	l.Must(l.plane.credentials.writeKubeconfig(path, server, request.Status.Token))
	return request.Status.Token, path
}

// Running reports whether the process is alive.
func (h *Handler) Running() bool { return h.process.running() }

// Kill sends SIGKILL and waits for the end. It may be called from any goroutine.
func (h *Handler) Kill() {
	if h.Running() {
		h.process.kill()
		h.lab.recorder.add(Entry{Kind: HandlerKilled})
	}
}

// Stop sends SIGTERM and returns the exit code.
func (h *Handler) Stop() int {
	h.lab.t.Helper()
	h.lab.recorder.add(Entry{Kind: HandlerSignalled})
	_ = h.process.cmd.Process.Signal(syscall.SIGTERM) // If it has exited already, the code tells.
	return h.WaitExit()
}

// WaitExit waits for the process to end and returns its exit code, or -1 if a signal ended it.
func (h *Handler) WaitExit() int {
	h.lab.t.Helper()
	h.lab.Wait("offramp to exit", Patience, func() bool { return !h.Running() })
	return h.process.cmd.ProcessState.ExitCode()
}

// Get requests a path of the handler's HTTP server.
func (h *Handler) Get(path string) (status int, body string) {
	h.lab.t.Helper()
	status, body, err := h.get(path)
	h.lab.Must(err)
	return status, body
}

// Metric sums the samples of a metric that have all the labels, each given as name=value. With
// no such sample it is zero.
func (h *Handler) Metric(name string, labels ...string) float64 {
	h.lab.t.Helper()
	_, body := h.Get("/metrics")
	sum, err := sumSamples(body, name, labels)
	h.lab.Must(err)
	return sum
}

func sumSamples(exposition, name string, labels []string) (float64, error) {
	var sum float64
	for line := range strings.Lines(exposition) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		lacks := func(label string) bool {
			key, value, _ := strings.Cut(label, "=")
			pair := key + "=" + strconv.Quote(value)
			return !strings.Contains(line, "{"+pair) && !strings.Contains(line, ","+pair)
		}
		if slices.ContainsFunc(labels, lacks) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			return 0, fmt.Errorf("read the sample %q: %w", line, err)
		}
		sum += value
	}
	return sum, nil
}

func (h *Handler) get(path string) (int, string, error) {
	request, err := http.NewRequestWithContext(h.lab.ctx, http.MethodGet, "http://"+h.address+path, nil)
	if err != nil {
		return 0, "", err
	}
	client := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}
