package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/offramp/offramp/pkg/termination"
)

// Whoever can annotate a Node chooses the cause in its record.
func TestARecordsCauseCannotDriveTheTerminal(t *testing.T) {
	const cause = "\x1b[2J\rspot"
	if got := restorationLine("a", termination.Restoration{Leaving: cause}); strings.ContainsAny(got, "\x1b\r") {
		t.Errorf("restore prints %q", got)
	}
	if got := printableLines(errors.New("one\ntwo" + cause)); got != "one\ntwo [2J spot" {
		t.Errorf("an error is printed as %q", got)
	}
}
