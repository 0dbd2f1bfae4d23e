package termination

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/offramp/offramp/pkg/event"
)

// AWS's bounds, assumed while a hook's own timeouts cannot be read.
const (
	shortestHeartbeat = 30 * time.Second
	longestHold       = 48 * time.Hour
)

// unconfirmedFor is how long a notice is left for a step to confirm.
const unconfirmedFor = 2 * time.Second

// The results of a lifecycle action. ABANDON would cut off a terminating instance's other hooks.
const (
	proceed = "CONTINUE"
	abandon = "ABANDON"
)

type holdState int

const (
	claimed holdState = iota // by a notice that AWS has not confirmed
	held
	over
)

// hold is one lifecycle action. An instance has several if several of its group's hooks are ours.
type hold struct {
	notice   event.Notice
	state    holdState
	timeouts Timeouts
	due      time.Time
	failures int
}

// holds is the only state that KeepHeld shares with the steps. No call to AWS is made under its lock.
type holds struct {
	hooks    Hooks
	instance string
	log      *zap.Logger
	added    signal
	ended    signal

	mu   sync.Mutex
	list []*hold
}

// add reports whether the notice is news.
func (h *holds) add(n event.Notice) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.added.fire()
	fresh := &hold{notice: n, due: time.Now().Add(unconfirmedFor)}
	for _, one := range h.list {
		if !sameHook(one.notice.Hook, n.Hook) {
			continue
		}
		switch token := one.notice.Hook.Token; {
		case n.Hook.Token == "" && one.state != over:
			return false
		case n.Hook.Token != "" && n.Hook.Token == token:
			h.log.Info("Duplicate notice: the same termination is already in hand")
			return false
		case n.Hook.Token == "" && token == "":
			// A returning instance can wait on the same hook again.
			*one = *fresh
			return true
		}
	}
	h.list = append(h.list, fresh)
	return true
}

func sameHook(a, b event.Hook) bool {
	return a.Group == b.Group && a.Name == b.Name
}

// confirm asks AWS about each new notice, and reports whether any hook holds the instance.
func (h *holds) confirm(ctx context.Context) (bool, error) {
	var failure error
	for _, one := range h.in(claimed) {
		failure = cmp.Or(failure, h.beat(ctx, one))
		h.added.fire()
	}
	if len(h.in(held)) > 0 {
		return true, nil
	}
	return false, failure
}

// doubt has the next confirm ask again about the holds that were open.
func (h *holds) doubt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, one := range h.list {
		if one.state == held {
			one.state = claimed
		}
	}
}

func (h *holds) beat(ctx context.Context, one *hold) error {
	was := h.snapshot(one)
	interval := cmp.Or(was.timeouts.Heartbeat, shortestHeartbeat) / 3
	// A call that hangs must leave time for another.
	ctx, cancel := context.WithTimeout(ctx, interval)
	defer cancel()

	sent := time.Now()
	err := h.hooks.Heartbeat(ctx, h.instance, was.notice.Hook)
	timeouts := was.timeouts
	if err == nil && timeouts.Heartbeat == 0 {
		var unread error
		if timeouts, unread = h.hooks.Timeouts(ctx, was.notice.Hook); unread == nil {
			interval = timeouts.Heartbeat / 3
		} else if was.state == claimed {
			h.log.Warn("The hook's timeout is unknown, so heartbeats assume the shortest", zap.Error(unread))
		}
	}

	// A heartbeat confirms that the hook holds the instance, but not on which way it is.
	if known := timeouts.Heartbeat != 0; known && timeouts.Launching != (was.notice.Cause == event.Launch) {
		h.log.Warn("Ignored a message that mistakes a launch hook for a terminating one, or the reverse", zap.String("hook", was.notice.Hook.Name))
		err = ErrHoldOver
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case one.state == over:
	case errors.Is(err, ErrHoldOver):
		one.state = over
		h.ended.fire()
	case err != nil:
		one.failures++
		one.due = time.Now().Add(min(backoff(one.failures), interval/4))
		return err
	default:
		one.state, one.failures, one.timeouts = held, 0, timeouts
		// The jitter keeps a burst of nodes from beating in step.
		one.due = sent.Add(interval - rand.N(interval/5+1))
		if one.limit().Before(sent) {
			one.notice.Time = sent // the hook would be over by now, so the event's time is wrong
		}
		h.supersede(one)
	}
	return nil
}

// supersede drops what a sweep found once the event for the same action is confirmed.
func (h *holds) supersede(by *hold) {
	if by.notice.Hook.Token != "" {
		h.list = slices.DeleteFunc(h.list, func(one *hold) bool {
			return one.notice.Hook.Token == "" && sameHook(one.notice.Hook, by.notice.Hook)
		})
	}
}

// complete ends every open action, and reports whether this call ended any.
func (h *holds) complete(ctx context.Context, result string) (completed bool, failure error) {
	for _, one := range h.unfinished() {
		err := h.hooks.Complete(ctx, h.instance, h.snapshot(one).notice.Hook, result)
		if err != nil && !errors.Is(err, ErrHoldOver) {
			failure = cmp.Or(failure, err)
			continue
		}
		completed = completed || err == nil
		h.mu.Lock()
		one.state = over
		h.mu.Unlock()
	}
	return completed, failure
}

// limit is the last safe moment before AWS ends the action whatever the heartbeats.
func (one hold) limit() time.Time {
	global := cmp.Or(one.timeouts.Global, longestHold)
	// The margin also covers a sweep, which learns of an action up to a minute late.
	return one.notice.Time.Add(global - min(global/10, 90*time.Second))
}

// open returns copies of the holds that AWS has confirmed.
func (h *holds) open() []hold {
	var open []hold
	for _, one := range h.in(held) {
		open = append(open, h.snapshot(one))
	}
	return open
}

// first returns the oldest notice that is confirmed, or failing that the oldest, if there is one.
func (h *holds) first() event.Notice {
	if open := h.open(); len(open) > 0 {
		return open[0].notice
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.list) == 0 {
		return event.Notice{}
	}
	return h.list[0].notice
}

// unfinished are the holds that may still be in force.
func (h *holds) unfinished() []*hold {
	return append(h.in(held), h.in(claimed)...)
}

func (h *holds) in(state holdState) []*hold {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.list), func(one *hold) bool { return one.state != state })
}

func (h *holds) snapshot(one *hold) hold {
	h.mu.Lock()
	defer h.mu.Unlock()
	return *one
}
