package termination

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/offramp/offramp/pkg/event"
)

// The causes that no message announces: they are read from the Node.
const (
	shutdown    event.Cause = "shutdown"
	kopsRoll    event.Cause = "kops-roll"
	nodeDeleted event.Cause = "node-deleted"
)

const (
	// shutdownTime is how long a machine that is shutting down can be counted on. EC2 allows about three minutes.
	shutdownTime = 150 * time.Second
	// lastLook is how long after its deadline a drain is still taken up, so that it ends in a summary.
	lastLook = time.Minute
)

// term is one confirmed reason for the node to leave. However many there are, they make one drain.
type term struct {
	cause event.Cause
	// deadline is zero if the reason sets none.
	deadline time.Time
	// timed terms also get the drain timeout.
	timed bool
	// unheld terms end with the machine, whatever we do.
	unheld bool
	keep   bool
	hook   event.Hook
}

// rank decides which of several causes a termination is known by.
func rank(c event.Cause) int {
	switch c {
	case "":
		return 0
	case kopsRoll:
		return 1
	case manual:
		return 2
	case shutdown, nodeDeleted:
		return 3
	case event.Spot, event.Reclaim:
		return 5
	default:
		return 4
	}
}

func hooked(c event.Cause) bool {
	return c == event.TerminatingHook || c == event.WarmPool || c == event.RootVolume
}

// assess gathers the reasons for the node to leave, each confirmed by AWS or by the Node itself.
// What cannot be confirmed is an error only if nothing else settles the matter.
func (t *Termination) assess(ctx context.Context) ([]term, error) {
	if t.named != "" {
		return t.manualTerms(), nil
	}
	t.doubt()
	held, unconfirmed := t.holds.confirm(ctx)
	var terms []term
	for _, one := range t.holds.open() {
		n := one.notice
		terms = append(terms, term{cause: n.Cause, deadline: one.limit(), timed: true, keep: n.Returns, hook: n.Hook})
	}

	unknown := t.lookUp(ctx, t.needsLookup(held))
	terms = append(terms, t.machineTerms(!held && unconfirmed == nil)...)
	terms = append(terms, t.nodeTerms()...)

	if len(terms) == 0 && !t.machine.dead() && !t.isBack() {
		return nil, cmp.Or(unconfirmed, unknown)
	}
	if unknown != nil {
		t.warnOnce(ctx, "The instance cannot be looked up, so its end may be noticed late", zap.Error(unknown))
	}
	return terms, nil
}

// doubt forgets what AWS said if the answer could start a drain, or is from an earlier boot. While this
// replica was cut off, another may have finished the drain, and seen the machine back into service.
func (t *Termination) doubt() {
	boot := bootID(t.node)
	if !t.record.exists() || t.boot != "" && t.boot != boot {
		t.holds.doubt()
		t.machine.next = time.Time{}
	}
	t.boot = boot
}

// machineTerms are what EC2 and Auto Scaling say of an instance, and the notices that they bear out.
func (t *Termination) machineTerms(hooksOver bool) []term {
	var terms []term
	m := t.machine
	if n := t.holds.first(); hooksOver && n.Cause != "" && (m.Membership == Leaving || m.Power == ShuttingDown) {
		// The hook is over, but the instance is going all the same.
		terms = append(terms, term{cause: n.Cause, timed: true, keep: n.Returns, hook: n.Hook})
	}

	switch m.Power {
	case ShuttingDown:
		terms = append(terms, term{cause: event.ShuttingDown, deadline: t.shutdownDeadline(event.ShuttingDown), unheld: true})
	case Stopping:
		terms = append(terms, term{cause: event.Stopping, deadline: t.shutdownDeadline(event.Stopping), unheld: true, keep: true})
	case Running:
		for _, n := range t.notices {
			if (n.Cause == event.Spot || n.Cause == event.Reclaim) && time.Now().Before(n.Due) && !m.startedAfter(n.Time) {
				terms = append(terms, term{cause: n.Cause, deadline: n.Due, unheld: true, keep: n.Returns})
			}
		}
	}
	return terms
}

// shutdownDeadline counts from the event, or from when we saw the state if there is no event recent enough.
func (t *Termination) shutdownDeadline(cause event.Cause) time.Time {
	began := t.machine.since
	for _, n := range t.notices {
		if n.Cause == cause && n.Time.Add(shutdownTime).After(t.machine.since) {
			began = earliest(began, n.Time)
		}
	}
	return began.Add(shutdownTime)
}

// nodeTerms are what the Node says of itself.
func (t *Termination) nodeTerms() []term {
	var terms []term
	r := t.record
	if mark, marked := readMark(t.node); marked && time.Now().Before(mark.Until.Add(lastLook)) {
		terms = append(terms, term{cause: shutdown, deadline: mark.Until.Add(-markMargin), unheld: true, keep: true})
	}
	if t.node.DeletionTimestamp != nil && (isGuarded(t.node) || r.Cause == nodeDeleted) {
		terms = append(terms, term{cause: nodeDeleted, timed: true})
	}
	if t.opts.KopsRolls && t.kopsIsRolling() {
		terms = append(terms, term{cause: kopsRoll, keep: true})
	}
	// A reclaim cannot be confirmed again once its message is gone.
	reclaim := r.Cause == event.Spot || r.Cause == event.Reclaim
	if reclaim && r.Finished.IsZero() && !t.restarted() && time.Now().Before(r.Deadline.Add(lastLook)) {
		terms = append(terms, term{cause: r.Cause, deadline: r.Deadline, unheld: true, keep: r.Keep})
	}
	return terms
}
