package lab

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Dump tells what happened, for a failed test: the timeline, the handlers' logs and their writes
// and failed reads, merged by time; then the last words of the control plane.
func (l *Lab) Dump() string {
	return l.tell(func(string) bool { return true }) + l.plane.logs()
}

// Story is like Dump for one node, which may have left long before the end.
func (l *Lab) Story(node *Node) string {
	return l.tell(regexp.MustCompile(`\b(` + regexp.QuoteMeta(node.Name) + `|` + node.InstanceID + `)\b`).MatchString)
}

func (l *Lab) tell(keep func(text string) bool) string {
	const limit = 500
	type line struct {
		at           time.Time
		source, text string
	}
	var lines []line
	for _, e := range l.Timeline.All() {
		lines = append(lines, line{e.At, "", e.String()})
	}
	for _, h := range l.handlers {
		for _, log := range h.Logs() {
			lines = append(lines, line{log.At, fmt.Sprintf("log %d", h.number), log.Raw})
		}
	}
	for _, call := range l.API.Calls(Match{}) {
		if call.Verb&Write != 0 || call.Status != http.StatusOK {
			lines = append(lines, line{call.At, "api", call.String()})
		}
	}
	lines = slices.DeleteFunc(lines, func(one line) bool { return !keep(one.text) })
	slices.SortStableFunc(lines, func(a, b line) int { return a.at.Compare(b.at) })

	var out strings.Builder
	if skipped := len(lines) - limit; skipped > 0 {
		fmt.Fprintf(&out, "(%d earlier lines left out)\n", skipped)
		lines = lines[skipped:]
	}
	for _, line := range lines {
		fmt.Fprintf(&out, "%9s %-5s %.1000s\n", l.offset(line.at), line.source, line.text)
	}
	return out.String()
}

func (l *Lab) offset(t time.Time) string { return fmt.Sprintf("%.3fs", t.Sub(l.opened).Seconds()) }
