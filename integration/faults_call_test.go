package integration_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/offramp/offramp/integration/internal/awslab"
	"github.com/offramp/offramp/integration/internal/lab"
)

// failure is a way for a call to fail.
type failure struct {
	// after lets the call take effect first.
	after bool
	// crash also kills the handler, so that a fresh one must resume.
	crash bool
}

func (f failure) String() string {
	return map[bool]string{false: "error", true: "crash"}[f.crash] + map[bool]string{false: " before", true: " after"}[f.after]
}

// callFault fails the nth call of a kind. Calls run in parallel, so they have no place in one sequence.
type callFault struct {
	failure
	kind   string
	nth    int
	struck atomic.Bool
}

func (f *callFault) String() string { return fmt.Sprintf("%s %s #%d", f.failure, f.kind, f.nth) }

// callTally counts the calls of one termination by kind, and strikes the one that its fault names.
type callTally struct {
	fault *callFault
	// agent's calls are failed too, but it is never killed: that would drop its lock.
	agent *lab.Handler
	kill  func()

	mu     sync.Mutex
	counts map[string]int
	victim lab.Call
}

// count reports whether this call is to fail.
func (c *callTally) count(kind string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Only the first receive brings the event. Later ones are long polls that may never end.
	if kind == "sqs ReceiveMessage" && c.counts[kind] > 0 {
		return false
	}
	c.counts[kind]++
	return c.fault != nil && c.fault.kind == kind && c.fault.nth == c.counts[kind] && c.fault.struck.CompareAndSwap(false, true)
}

func (c *callTally) counted() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}

// attach starts counting.
func (c *callTally) attach(l *lab.Lab) (detach func()) {
	c.counts = map[string]int{}
	var how failure
	if c.fault != nil {
		how = c.fault.failure
	}
	crash := func() {
		if how.crash {
			c.kill()
		}
	}

	// The proxy tries faults in the order that they were added, one call at a time.
	chosen := lab.Match{Where: func(call lab.Call) bool {
		kind := strings.TrimSpace(fmt.Sprint(call.Verb, " ", call.Resource, " ", call.Subresource))
		if c.agent != nil && call.Handler == c.agent {
			kind = "the agent's " + kind
		}
		strike := c.count(kind)
		if strike {
			c.victim = call
		}
		return strike
	}}
	same := lab.Match{Where: func(call lab.Call) bool { return call.At.Equal(c.victim.At) }}
	strike := func(call lab.Call) {
		if c.agent == nil || call.Handler != c.agent {
			crash()
		}
	}
	var undos []func()
	if how.after {
		undos = append(undos, l.API.After(chosen, strike), l.API.LoseReply(same))
	} else {
		undos = append(undos, l.API.Before(chosen, strike), l.API.Fail(same, http.StatusInternalServerError))
	}

	undos = append(undos, l.Cloud.Intercept(func(call awslab.Call) *awslab.Fault {
		if call.Caller == lab.Mapping || !c.count(call.Service+" "+call.Action) {
			return nil
		}
		// The SDK does not retry this code, so offramp has to.
		return &awslab.Fault{Code: "InjectedFault", After: how.after, Meanwhile: crash}
	}))
	return func() {
		for _, undo := range undos {
			undo()
		}
	}
}
