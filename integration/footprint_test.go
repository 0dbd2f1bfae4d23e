package integration_test

import (
	"flag"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/offramp/offramp/integration/internal/lab"
)

var lifetime = flag.Int("lifetime", 150, "how many terminations one process must stay flat over")

func TestOneProcessStaysFlatOverItsLifetime(t *testing.T) {
	const burst = 50
	l := newLab(t, lab.Direct(), lab.Disposable())
	h := l.Serve()
	terminate := func() {
		since := l.Timeline.Since(time.Now())
		l.ScaleIn(l.Nodes(burst)...)
		since.Kind(lab.HookCompleted).WaitCount(burst)
		l.WaitQueueEmpty()
	}
	terminate()
	was := footprintOf(l, h)
	for done := burst; done < *lifetime; done += burst {
		terminate()
	}

	for _, err := range growth(t, was, footprintOf(l, h)) {
		t.Error(err)
	}
	if drained := h.Metric("offramp_terminations_total", "outcome=drained"); int(drained) < *lifetime {
		t.Errorf("%v of %d nodes were drained", drained, *lifetime)
	}
	_, metrics := h.Get("/metrics")
	if name := regexp.MustCompile(`i-[0-9a-f]{8,}|node-\d+`).FindString(metrics); name != "" {
		t.Errorf("a metric names %s, so each termination adds a series", name)
	}
}

// footprint is what an idle handler holds.
type footprint struct {
	goroutines, files float64
	// heap is the collector's goal, which follows what was live at its last run and not the garbage since.
	heap float64
}

func footprintOf(l *lab.Lab, h *lab.Handler) footprint {
	if !h.Running() {
		l.Must(crashOf(h))
	}
	l.Sleep(4 * time.Second) // Past the last timer of a finished drain.
	f := footprint{files: h.Metric("process_open_fds"), heap: h.Metric("go_memstats_next_gc_bytes")}
	// A pooled connection has two goroutines, and how many there are depends on the largest burst.
	f.goroutines = h.Metric("go_goroutines") - 2*f.files
	return f
}

func growth(t *testing.T, was, is footprint) (found []error) {
	t.Logf("goroutines beyond those of connections %+.0f, open files %.0f to %.0f, heap goal %.1f to %.1f MB",
		is.goroutines-was.goroutines, was.files, is.files, was.heap/1e6, is.heap/1e6)
	if is.goroutines > was.goroutines+15 || is.files > was.files+50 {
		found = append(found, fmt.Errorf("goroutines grew: from %+v to %+v", was, is))
	}
	if is.heap > was.heap+8e6 {
		found = append(found, fmt.Errorf("memory grew: from %+v to %+v", was, is))
	}
	return found
}
