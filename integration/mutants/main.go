// Command mutants shows that each check of the chaos run can fail. It builds offramp with one bug at a
// time, leaving the source as it is, and requires the run to name the promise that the bug breaks.
// Arguments choose the promises that contain them.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// A chaos run mostly waits.
const atOnce = 3

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only []string) error {
	chosen := slices.DeleteFunc(mutants(), func(m mutant) bool {
		return len(only) > 0 && !slices.ContainsFunc(only, func(word string) bool { return strings.Contains(m.promise, strings.ToLower(word)) })
	})
	if len(chosen) == 0 {
		return fmt.Errorf("no complaint contains any of %q: choose a word from those in integration/mutants/mutants.go, such as \"budget\", or none to try them all", only)
	}
	dir, err := os.MkdirTemp("", "offramp-mutants")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// The test is built once. Each run of it then builds offramp, and that is where the bug goes in.
	test := filepath.Join(dir, "chaos.test")
	if out, err := exec.CommandContext(ctx, "go", "test", "-c", "-o", test, "./integration").CombinedOutput(); err != nil {
		return fmt.Errorf("build the chaos run, from the root of a clone: %w\n%s", err, out)
	}
	failures := make([]error, len(chosen))
	var runs errgroup.Group
	runs.SetLimit(atOnce)
	for i, m := range chosen {
		runs.Go(func() error {
			if err := m.try(ctx, test, filepath.Join(dir, fmt.Sprint(i))); err != nil {
				failures[i] = fmt.Errorf("%s: %w", m.promise, err)
			}
			return nil
		})
	}
	return errors.Join(runs.Wait(), errors.Join(failures...))
}

// try keeps its files under names that begin with scratch.
func (m mutant) try(ctx context.Context, test, scratch string) error {
	source, err := m.apply(".")
	if err != nil {
		return err
	}
	original, err := filepath.Abs(m.file)
	if err != nil {
		return err
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: scratch + ".go"}})
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(scratch+".go", []byte(source), 0o600), os.WriteFile(scratch+".json", overlay, 0o600)); err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, test, "-test.run=^TestChaos$")
	cmd.Dir, cmd.Env = "integration", append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+scratch+".json")
	out, failed := cmd.CombinedOutput()
	for line := range strings.Lines(string(out)) {
		if _, complaint, found := strings.Cut(line, ": "+m.promise+": "); found && failed != nil {
			fmt.Printf("caught: %s\n    %s: %.150s\n", m.bug, m.promise, strings.TrimSpace(complaint))
			return nil
		}
	}
	return fmt.Errorf("nothing noticed that %s:\n%.3000s", m.bug, out)
}

// apply returns the file with the bug in it.
func (m mutant) apply(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), m.old); n != 1 {
		return "", fmt.Errorf("%s holds %q %d times, not once: bring the mutant up to date", m.file, m.old, n)
	}
	return strings.Replace(string(source), m.old, m.new, 1), nil
}
