//go:build vm

package vm_test

import (
	"bufio"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// tally is the shipper's sink. It also hears, by another way, of each line that a pod wrote and of each request.
type tally struct {
	address string

	mu       sync.Mutex
	requests map[int]request
	asked    int
	logs     map[string]*podLog // By node/pod/start.
}

type request struct {
	asked   time.Time
	ended   bool
	failure string
}

type podLog struct {
	// written is the last line that is known of, and told the last that the pod itself told of.
	written, told int
	forgotten     bool
	shipped       map[int]bool
}

// count is how many of some things were lost.
type count struct{ lost, of int }

func (c count) String() string { return fmt.Sprintf("%d of %d", c.lost, c.of) }

func startTally(t *testing.T) *tally {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	y := &tally{address: listener.Addr().String(), requests: map[int]request{}, logs: map[string]*podLog{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					y.hear(lines.Text())
				}
			}()
		}
	}()
	return y
}

// hear takes a word, a number and the rest. A shipped line also has the runtime's prefix.
func (y *tally) hear(line string) {
	word, rest, _ := strings.Cut(line, " ")
	if word == "shipped" {
		_, rest, _ = strings.Cut(rest, " stdout F line ")
	}
	digits, rest, _ := strings.Cut(rest, " ")
	number, err := strconv.Atoi(digits)
	if err != nil {
		return
	}
	y.mu.Lock()
	defer y.mu.Unlock()
	switch word {
	case "asked":
		y.asked, y.requests[number] = number, request{asked: time.Now()}
	case "answered", "failed":
		y.requests[number] = request{asked: y.requests[number].asked, ended: true, failure: rest}
	case "wrote", "shipped":
		if y.logs[rest] == nil {
			y.logs[rest] = &podLog{shipped: map[int]bool{}}
		}
		log := y.logs[rest]
		log.written = max(log.written, number)
		if word == "shipped" {
			log.shipped[number] = true
		} else {
			log.told = max(log.told, number)
		}
	}
}

// lastRequest is the number of the latest.
func (y *tally) lastRequest() int {
	y.mu.Lock()
	defer y.mu.Unlock()
	return y.asked
}

// failures describes those among the requests after one number and up to another, once all of them have ended.
func (y *tally) failures(after, last int) (failures []string, ended bool) {
	y.mu.Lock()
	defer y.mu.Unlock()
	for number := after + 1; number <= last; number++ {
		switch r := y.requests[number]; {
		case !r.ended:
			return nil, false
		case r.failure != "":
			failures = append(failures, r.asked.Format(clock)+" "+r.failure)
		}
	}
	return failures, true
}

// forgetLines leaves out, from now on, every pod that has written so far.
func (y *tally) forgetLines() {
	y.mu.Lock()
	defer y.mu.Unlock()
	for _, log := range y.logs {
		log.forgotten = true
	}
}

// lines counts those of each of a node's pods that have not reached the sink.
func (y *tally) lines(node string) map[string]count {
	y.mu.Lock()
	defer y.mu.Unlock()
	pods := map[string]count{}
	for writer, log := range y.logs {
		if pod, there := strings.CutPrefix(writer, node+"/"); there && !log.forgotten {
			pods[pod] = count{log.written - len(log.shipped), log.written}
		}
	}
	return pods
}

// untold names a pod whose own word of its lines has stopped coming, which would hide the loss of its last ones.
func (y *tally) untold(node string) string {
	y.mu.Lock()
	defer y.mu.Unlock()
	for writer, log := range y.logs {
		if strings.HasPrefix(writer, node+"/") && !log.forgotten && log.told < log.written {
			return writer
		}
	}
	return ""
}
