package console

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"

	"github.com/offramp/offramp/internal/check"
	"github.com/offramp/offramp/pkg/drain"
	"github.com/offramp/offramp/pkg/termination"
)

// wantGolden compares the text with a file, which UPDATE_GOLDEN=1 rewrites.
func wantGolden(t *testing.T, name, got string) {
	t.Helper()
	path := "testdata/" + name
	if os.Getenv("UPDATE_GOLDEN") != "" {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%s: %v\n%s", path, err, diff)
	}
}

func wantEachFormat(t *testing.T, name string, documents ...document) {
	t.Helper()
	for suffix, format := range map[string]string{".txt": "text", "-colour.txt": "text", ".json": " JSON", ".yaml": "yaml"} {
		var got strings.Builder
		p, err := NewPrinter(&got, format, suffix != ".txt")
		if err != nil {
			t.Fatal(err)
		}
		for _, d := range documents {
			if err := p.Print(d); err != nil {
				t.Fatal(err)
			}
		}
		wantGolden(t, name+suffix, got.String())
	}
}

func noon() time.Time { return time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC) }

func held() drain.Obstacle {
	return drain.Obstacle{Blocking: true, What: "Held by budget shop/db", Names: []string{"shop/db-0"}, Remedy: "It opens when enough of its other pods are ready."}
}

func TestPlan(t *testing.T) {
	wantEachFormat(t, "plan", Plan{Node: "a", DrainTimeoutSeconds: 3600, Forecast: drain.Forecast{
		Phases: []drain.ForecastPhase{
			{Name: "workloads", Pods: []drain.ForecastPod{{Name: "shop/db-0", Action: "evict", Why: "ordinary pod", GraceSeconds: 120, Budgets: []string{"shop/db"}}}},
			{Name: "daemons", Order: 200, Pods: []drain.ForecastPod{{Name: "logs/shipper-x", Action: "evict", Why: "DaemonSet pod", GraceSeconds: 30}}},
		},
		Untouched: []string{"kube-system/kube-proxy-a"},
		Obstacles: []drain.Obstacle{held(), {What: "Left running, as annotated", Names: []string{"shop/debug"}}},
		Losses:    []drain.Loss{{Pod: "shop/db-0", Kind: "data", Why: "emptyDir tmp is deleted with it"}},
		Blocked:   true, GraceSeconds: 154, LongestSeconds: 3600,
	}}, Plan{Node: "empty", Surge: true, DrainTimeoutSeconds: 90, Forecast: drain.Foresee(drain.Input{}, nil)})
}

func TestStatus(t *testing.T) {
	started, deadline := noon().Add(-90*time.Second), noon().Add(10*time.Minute)
	wantEachFormat(t, "status", Status{Time: noon(), Nodes: []termination.Departure{
		{Node: "a", Instance: "i-0a", Cause: "terminating-hook", Phase: "workloads", Started: started, Deadline: deadline, Blocked: true, Obstacles: []drain.Obstacle{held()}},
		{Node: "b", Instance: "i-0b", Cause: "spot", Phase: "daemons", Started: started, Deadline: started, Blocked: true,
			Due: []string{"logs/shipper-x"}, Reported: "Refused by the API server (\"no\"\n\x1b[2J): logs/shipper-x."},
		{Node: "c", Cause: "manual", Phase: "finished", Started: started, Outcome: "drained"},
		{Node: "d", Instance: "i-0d", Cause: "shutdown", Phase: "pending", Deadline: deadline},
		{Node: "e", Instance: "i-0e", Problem: "the record on Node e is damaged"},
	}}, Status{Time: noon(), Nodes: []termination.Departure{}})
}

func TestReport(t *testing.T) {
	wantEachFormat(t, "report", NewReport([]check.Finding{
		{Area: "queue", Status: check.Passed, Message: "Queue prod exists."},
		{Area: "queue", Status: check.Failed, Message: strings.Repeat("A long message wraps. ", 5), Fix: "A command never does:", Commands: []string{strings.Repeat("aws sqs ", 15) + "| cat"}},
		{Area: "groups", Status: check.Warning, Message: "Group \x1b[2J\"a\"\nb has an odd name."},
		{Area: "iam", Status: check.Unchecked, Message: "Could not check role handler."},
	}))
}

func TestProgressSaysEachThingOnce(t *testing.T) {
	var got strings.Builder
	now := noon()
	p := NewProgress(&got, false, func() time.Time { return now })
	d := termination.Departure{Node: "a", Cause: "terminating-hook", Started: now, Deadline: now.Add(time.Hour)}
	for _, change := range []func(){
		func() {},
		func() {
			d.Stages = []drain.Stage{{Pods: 3}}
			d.Obstacles = []drain.Obstacle{held(), {What: "Stopping", Names: []string{"shop/web-1", "shop/web-2"}}}
		},
		func() { d.Obstacles[1].Names = []string{"shop/web-2"} },
		func() {
			d.Stages, d.Obstacles = append(d.Stages, drain.Stage{Volumes: true}, drain.Stage{Phase: 200, Pods: 1}), nil
		},
		func() { d.Reported = "Refused\x1b[2J" },
	} {
		change()
		p.Show(d)
		now = now.Add(25 * time.Second)
	}
	log := Warnings(&got)
	log.Info("Not shown")
	log.Warn("An Event could not be created", zap.Error(errors.New("no\nmore")))
	wantGolden(t, "progress.txt", got.String())
}
