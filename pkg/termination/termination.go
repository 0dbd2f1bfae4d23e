// Package termination takes one instance out of service, a step at a time.
//
// Nothing that a Termination remembers is needed to finish: the rest is on the Node or in AWS.
// So it can be dropped at any moment, and several can work on one instance at once.
package termination

import (
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp/offramp/pkg/event"
)

// Options are shared by all terminations of a process.
type Options struct {
	Watcher Watcher
	Cluster Cluster
	Hooks   Hooks
	Fleet   Fleet
	Metrics Metrics
	Log     *zap.Logger
	// Balancers and Notifier are nil when turned off.
	Balancers Balancers
	Notifier  Notifier

	DrainTimeout time.Duration
	// StrictBudgets moves the deadline out to the hook's global timeout.
	StrictBudgets bool
	DryRun        bool
	Paused        bool
	// Surge replaces a pod before evicting it, where that would mean downtime or never happen.
	Surge bool
	// PodEvents also tells each pod why it is stopped.
	PodEvents bool
	// KopsRolls stops the daemons of a node that kops has drained.
	KopsRolls bool

	OnRebalance, OnScheduledEvent Response
	// OurHook reports whether a lifecycle hook of that name is offramp's to complete.
	OurHook func(name string) bool
}

// Verdict says what should become of the messages that led to a termination.
type Verdict int

const (
	// Pending messages are still the to-do item.
	Pending Verdict = iota
	// Handled messages have had their work done.
	Handled
	// Stale messages announce something that is over, or never was.
	Stale
	// Foreign messages are about another cluster's instance.
	Foreign
	// Unsettled messages go back to the queue.
	Unsettled
)

// Result is the answer of one step.
type Result struct {
	Verdict Verdict
	// Done is set when no further step is needed. A kept Node outlasts the verdict.
	Done bool
	// Idle is set when only the machine's end or return is awaited, which a later sweep will see.
	Idle bool
	// Cordoned is set once, by the step before the first eviction, so that a driver
	// can let the other leaving nodes be cordoned too.
	Cordoned bool
	// Until is when to step again, if Changed has not fired sooner.
	Until time.Time
}

// Termination is the work on one instance. KeepHeld runs beside the other methods;
// those must be called from one goroutine.
type Termination struct {
	opts     Options
	instance string
	// named is the Node of a drain by hand.
	named   string
	log     *zap.Logger
	view    View
	changed signal
	holds   holds
	// notices are those that no hook backs; advice waits for its response.
	notices, advice []event.Notice
	// heard is the time of the oldest notice.
	heard time.Time

	// node is the Node as last seen. It is kept when the object is deleted, because its pods may outlive it.
	node   *corev1.Node
	gone   bool
	record record
	// seen is when the Node was last read.
	seen time.Time
	// boot is the Node's boot id when AWS's answers were last weighed.
	boot string
	// releasable is set while the drain is known to have ended after the newest hook began.
	releasable bool

	cordoned bool
	// emptied is when the sealed node was first seen with nothing left to stop.
	emptied time.Time
	// caughtUp is set once a live look at the sealed node has found no pod that the watch lacks.
	caughtUp bool
	// pausedAt is when the pause was last noted in the record.
	pausedAt time.Time
	verdict  Verdict

	attempts map[types.UID]attempt
	machine  machine
	// unconfirmed is set while a pod outlasts its grace period, which may mean that the machine is off.
	unconfirmed bool
	routes      routes
	trouble     trouble
	report      report
	outbox      outbox
}

// New starts work on an instance. Add at least one notice before the first step, and call Close at the end.
func New(opts Options, instance string) *Termination {
	t := &Termination{
		opts:     opts,
		instance: instance,
		log:      opts.Log.With(zap.String("instance", instance)),
		changed:  newSignal(),
		attempts: map[types.UID]attempt{},
	}
	t.holds = holds{hooks: opts.Hooks, instance: instance, log: t.log, added: newSignal(), ended: t.changed}
	t.view = opts.Watcher.Watch(t.changed.fire)
	return t
}

// Changed fires when a step may find something new.
func (t *Termination) Changed() <-chan struct{} {
	return t.changed
}

// Close releases the termination's watches, and waits for the Events that are on their way.
func (t *Termination) Close() {
	t.view.Close()
	t.count(false, false)
	t.outbox.onNode.Wait()
	t.outbox.onPods.Wait()
}

// Add takes in a notice for the instance. A launch needs a Termination of its own.
func (t *Termination) Add(n event.Notice) {
	t.heard = earliest(n.Time, t.heard)
	switch {
	case n.Hook != event.Hook{}:
		if !t.holds.add(n) {
			return
		}
		t.releasable = false
	case n.Cause == event.Rebalance, n.Cause == event.Scheduled:
		t.advice = append(t.advice, n)
	case !slices.Contains(t.notices, n):
		t.notices = append(t.notices, n)
	}
	t.verdict, t.machine.next = Pending, time.Time{}
}

// signal is a wake-up that is never lost and never piles up.
type signal chan struct{}

func newSignal() signal {
	return make(signal, 1)
}

func (s signal) fire() {
	select {
	case s <- struct{}{}:
	default:
	}
}
