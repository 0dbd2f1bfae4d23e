package lab

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// machine is what runs pods. It knows nothing of its Node object, and so outlives it.
type machine struct {
	name, ip string
	recorder *recorder

	mu      sync.Mutex
	boot    *boot
	running map[*boundPod]bool
	// hibernated makes the next boot keep the id of the last.
	hibernated atomic.Bool
}

// boot is one stretch of a machine's life.
type boot struct {
	id       string
	ctx      context.Context // Ends with the power.
	powerOff context.CancelFunc
	replaced chan struct{} // Closed when the next boot begins.
}

func (m *machine) currentBoot() *boot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.boot
}

// pods returns those that are running.
func (m *machine) pods() []*boundPod {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.running))
}

// powerOn begins a new boot, and ends the current one if there is one.
func (m *machine) powerOn(ctx context.Context) {
	m.powerOff()
	m.mu.Lock()
	defer m.mu.Unlock()
	id := string(uuid.NewUUID())
	if m.boot != nil {
		close(m.boot.replaced)
	}
	if m.hibernated.Swap(false) {
		id = m.boot.id
	}
	m.boot = &boot{id: id, replaced: make(chan struct{})}
	m.boot.ctx, m.boot.powerOff = context.WithCancel(ctx)
}

// powerOff has recorded the lost pods by the time it returns.
func (m *machine) powerOff() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.boot != nil {
		m.boot.powerOff()
	}
	for p := range m.running {
		m.recorder.add(p.entry(PodLost))
	}
	clear(m.running)
}

// record notes what a pod did, unless the power has gone.
func (m *machine) record(boot context.Context, p *boundPod, e Entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if boot.Err() != nil {
		return
	}
	switch e.Kind {
	case PodStarted:
		m.running[p] = true
	case PodStopped, PodKilled, PodFinished:
		delete(m.running, p)
	default:
	}
	m.recorder.add(e)
}
