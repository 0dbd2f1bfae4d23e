package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/offramp/offramp/integration/internal/awslab"
	"github.com/offramp/offramp/integration/internal/lab"
)

const (
	floodSize = 5000
	outage    = 40 * time.Second
	// strained nodes leave while AWS is slow, and throttles.
	strained = 50
	pooled   = 100
)

// line is one figure, and the most that it should be.
type line struct {
	work, format string
	got, atMost  float64
}

// busy measures what an account full of other clusters, and a slow AWS, cost.
func (b *bench) busy() (lines []line, err error) {
	for _, scenario := range []func(*lab.Lab) []line{
		floodUnderServe, floodUnderLambda, floodInAnOutage,
		func(l *lab.Lab) []line { return throttled(l, "`serve`") },
		func(l *lab.Lab) []line { return throttled(l, "Lambda") },
		warmPool,
	} {
		if err := b.pool.Run(b.ctx, func(l *lab.Lab) { lines = append(lines, scenario(l)...) }); err != nil {
			return lines, fmt.Errorf("a busy account: %w", err)
		}
		progress("%s", linesTable(lines))
	}
	return lines, nil
}

func strangers() (ids []string) {
	for i := range floodSize {
		ids = append(ids, fmt.Sprintf("i-f%016x", i))
	}
	return ids
}

func flood(l *lab.Lab, state string) {
	for _, id := range strangers() {
		l.Queue.Send(awslab.StateChange(id, state, time.Now()))
	}
}

// kubeCalls counts those that it takes to empty the queue.
func kubeCalls(l *lab.Lab, fill func()) float64 {
	before := len(l.API.Calls(lab.Match{}))
	fill()
	l.Wait("the queue to be empty", 5*lab.Patience, func() bool { return len(l.Queue.Messages()) == 0 })
	return float64(len(l.API.Calls(lab.Match{})) - before)
}

func oneHealthEvent(l *lab.Lab) {
	l.Queue.Send(awslab.Retirement{Instances: strangers(), Start: time.Now().Add(time.Hour)}.Body())
}

func floodUnderServe(l *lab.Lab) []line {
	spot, _ := l.Node(), l.Node()
	l.Pod("web", lab.On(spot))
	serve(l)
	// An instance that is only pending needs no action, so these are just read and deleted.
	start := time.Now()
	kubeCalls(l, func() { flood(l, "pending") })
	reading := time.Since(start)

	events, health := kubeCalls(l, func() { flood(l, "terminated") }), kubeCalls(l, func() { oneHealthEvent(l) })
	start = time.Now()
	flood(l, "terminated")
	spot.SpotInterruption("terminate", 2*time.Minute)
	evicted := l.Timeline.Kind(lab.PodSignalled).Wait().At.Sub(start)
	progress("reading and deleting took %s, and the Spot warning's first eviction %s", reading, evicted)
	return []line{
		{"5,000 events for others' instances, `serve`", "%.0f Kubernetes calls", events, 100},
		{"one Health event that names as many", "%.0f Kubernetes calls", health, 100},
		{"a Spot warning behind those events, until its first eviction", "%.2fx the time to read and delete them", evicted.Seconds() / reading.Seconds(), 1.5},
	}
}

func floodUnderLambda(l *lab.Lab) []line {
	l.Node()
	events := kubeCalls(l, func() {
		flood(l, "terminated")
		l.Lambda(time.Minute).Poll()
	})
	return []line{
		{"5,000 events for others' instances, Lambda", "%.0f Kubernetes calls", events, 600},
		{"one Health event that names as many", "%.0f Kubernetes calls", kubeCalls(l, func() { oneHealthEvent(l) }), 600},
	}
}

func floodInAnOutage(l *lab.Lab) []line {
	ours, _ := l.Node(), l.Node()
	l.Pod("web", lab.On(ours))
	h := serve(l)
	up := l.API.Down()
	flood(l, "terminated")
	l.ScaleIn(ours)
	l.Sleep(outage)
	up()
	back := time.Now()
	resumed := l.Timeline.Kind(lab.PodSignalled).Wait().At.Sub(back)
	kubeCalls(l, func() {})
	return []line{
		{"those events with the API server down for 40 s: peak memory", "%.0f MB", float64(h.Usage().Peak) / 1e6, 120},
		{"from its return to our first eviction", "%.1f s", resumed.Seconds(), 10},
	}
}

func throttled(l *lab.Lab, driver string) []line {
	s := work{nodes: strained, pods: 2 * strained, stop: time.Second}.setUp(l)
	if driver == "Lambda" {
		for range strained / 10 {
			l.Lambda(5 * time.Minute).Poll()
		}
	} else {
		serve(l)
	}
	l.Cloud.Strain(200*time.Millisecond, 500*time.Millisecond, 5)
	took := s.scaleIn()
	refused := slices.DeleteFunc(l.Cloud.Calls(), func(c awslab.Call) bool { return c.ErrorCode != "Throttling" })
	progress("under throttling, %s took %s", driver, took)
	title := "50 nodes, AWS slow and throttling, " + driver
	return []line{{title, "%.0f extra moves", float64(s.movedTwice()), 0}, {title, "%.0f throttled calls", float64(len(refused)), 100}}
}

// warmPool compares with the same nodes merely cordoned, which is the least that any pool costs.
func warmPool(l *lab.Lab) []line {
	resting, _ := l.Nodes(pooled), l.Nodes(3)
	for _, node := range resting {
		node.Cordon()
	}
	serve(l)
	place(l, "first") // a new control plane is slow at whatever it does first
	before := place(l, "before")
	l.ScaleInWith(awslab.ScaleIn{To: awslab.WarmPool}, resting...)
	l.Wait("the pool to be at rest", 2*lab.Patience, func() bool {
		return !slices.ContainsFunc(resting, func(n *lab.Node) bool {
			return !strings.HasPrefix(n.Object().Annotations["offramp/status"], "The machine is off")
		})
	})
	return []line{{"scheduling a pod while 100 nodes rest in a warm pool", "%.2fx the time without", place(l, "after").Seconds() / before.Seconds(), 1.1}}
}

func linesTable(lines []line) string {
	var rows [][]string
	for _, l := range lines {
		verdict := "met"
		if l.got > l.atMost {
			verdict = "**missed**"
		}
		rows = append(rows, []string{l.work, fmt.Sprintf(l.format, l.got), fmt.Sprintf("%g, %s", l.atMost, verdict)})
	}
	return table([]string{"Work", "Figure", "At most"}, rows)
}
