package main

import (
	"fmt"
	"time"

	"github.com/offramp/offramp/integration/internal/lab"
)

// cost is what offramp spends on a work, from the event on.
type cost struct {
	work
	took, cpu time.Duration
	peak      uint64
	// podCalls are evictions and pods' Events; nodeCalls are all other calls to Kubernetes.
	podCalls, nodeCalls, awsCalls int
	movedTwice                    int
}

// cost goes through the proxy, which counts the calls but also slows them.
func (b *bench) cost(w work) (cost, error) {
	c := cost{work: w}
	err := b.pool.Run(b.ctx, func(l *lab.Lab) {
		s := w.setUp(l)
		h := serve(l)
		idle, kubeBefore, awsBefore := h.Usage(), len(l.API.Calls(lab.Match{})), len(l.Cloud.Calls())
		c.took = s.scaleIn()
		l.WaitQueueEmpty()
		s.verify()

		used := h.Usage()
		c.cpu, c.peak, c.movedTwice = used.CPU-idle.CPU, used.Peak, s.movedTwice()
		c.awsCalls = len(l.Cloud.Calls()) - awsBefore
		for _, call := range l.API.Calls(lab.Match{})[kubeBefore:] {
			if call.Subresource == "eviction" || call.Resource == "events" && call.Namespace == namespace {
				c.podCalls++
			} else {
				c.nodeCalls++
			}
		}
		if complaints := h.Logs().Complaints(); len(complaints) > 0 {
			l.Must(fmt.Errorf("a healthy drain logged %d complaints, such as: %s", len(complaints), complaints[0].Raw))
		}
	}, w.settings()...)
	if err != nil {
		return c, fmt.Errorf("the cost of %s: %w", w.title, err)
	}
	progress("%s: counted", w.title)
	return c, nil
}
