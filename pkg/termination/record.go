package termination

import (
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp/offramp/pkg/drain"
	"github.com/offramp/offramp/pkg/event"
)

// RecordAnnotation holds, as JSON, what a termination cannot work out again.
const RecordAnnotation = "offramp/record"

// recordVersion rises only with a change that an older release would misread.
const recordVersion = 1

// maxClaims is more than an instance can attach, and keeps the record well within what a Node can hold.
const maxClaims = 256

type record struct {
	Version int          `json:"version"`
	Cause   event.Cause  `json:"cause"`
	Hooks   []event.Hook `json:"hooks,omitempty"`
	Started time.Time    `json:"started"`
	// Since and Deadline bound the time that the phases share. Some causes have no deadline.
	Since    time.Time `json:"since,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Unheld is set when the machine goes at the deadline whatever we do.
	Unheld bool `json:"unheld,omitempty"`
	// Keep is set while the machine may come back.
	Keep   bool   `json:"keep,omitempty"`
	BootID string `json:"bootID,omitempty"`
	Paused bool   `json:"paused,omitempty"`
	// Overtime is set once a deadline that passed with no handler running has been replaced.
	Overtime bool `json:"overtime,omitempty"`
	// Manual is set once someone has drained the node by hand; only they give it back.
	Manual bool `json:"manual,omitempty"`
	// Unrouted is when the node was taken out of load balancers.
	Unrouted time.Time `json:"unrouted,omitzero"`
	// Stalled is set once people have been told that the drain is blocked.
	Stalled bool `json:"stalled,omitempty"`
	Undo    undo `json:"undo,omitzero"`

	Progress drain.Progress `json:"progress,omitzero"`

	// Finished is set when the drain is over and the Node is kept.
	Finished time.Time `json:"finished,omitzero"`
	Outcome  outcome   `json:"outcome,omitempty"`
	// Buried is when the machine was found to be off, and its pods were removed.
	Buried time.Time `json:"buried,omitzero"`
	// Abandoned is all that is left of a kops roll that did not go on.
	Abandoned bool `json:"abandoned,omitempty"`
}

// undo lists what offramp changed on the Node, as opposed to what it found there.
type undo struct {
	Cordon  bool `json:"cordon,omitempty"`
	Exclude bool `json:"exclude,omitempty"`
	// ExcludeWas is the value that the load balancer label had before, if any.
	ExcludeWas string `json:"excludeWas,omitempty"`
	Taint      bool   `json:"taint,omitempty"`
	// Roll is set once we have acted on kops's marks, which are not ours to remove.
	Roll bool `json:"roll,omitempty"`
}

func (r record) exists() bool {
	return r.Version != 0
}

func (r record) deadlineSentence() string {
	if r.Deadline.IsZero() {
		return ""
	}
	return " Deadline " + clock(r.Deadline) + "."
}

func readRecord(node *corev1.Node) (record, error) {
	text, ok := node.Annotations[RecordAnnotation]
	if !ok {
		return record{}, nil
	}
	var r record
	err := json.Unmarshal([]byte(text), &r)
	switch {
	case r.Version > recordVersion:
		return record{}, fmt.Errorf("the record on Node %s has version %d, and this release reads up to %d: upgrade offramp",
			node.Name, r.Version, recordVersion)
	case err != nil, r.Version < 1, r.Started.IsZero():
		return record{}, fmt.Errorf("the record on Node %s is damaged: remove it with `offramp restore %[1]s`", node.Name)
	}
	return r, nil
}

func (r record) encode() (string, error) {
	r.Progress.Claims = r.Progress.Claims[:min(len(r.Progress.Claims), maxClaims)]
	text, err := json.Marshal(r)
	if err != nil {
		return "", fmt.Errorf("encode the record: %w", err)
	}
	return string(text), nil
}

// Resume returns the notices that take up whatever a Node in the Marked set carries.
func Resume(node *corev1.Node) ([]event.Notice, error) {
	r, err := readRecord(node)
	if err != nil {
		return nil, err
	}
	instance := InstanceOf(node)
	if len(r.Hooks) == 0 {
		return []event.Notice{{Instance: instance, Cause: event.Recheck, Time: time.Now()}}, nil
	}
	var notices []event.Notice
	for _, hook := range r.Hooks {
		notices = append(notices, event.Notice{Instance: instance, Cause: r.Cause, Time: r.Started, Hook: hook, Returns: r.Keep})
	}
	return notices, nil
}

// Waits returns a Node's places in the lines for overriding budgets.
func Waits(node *corev1.Node) []drain.Wait {
	r, err := readRecord(node)
	if err != nil || !r.Finished.IsZero() {
		return nil // a damaged record is reported by its own termination
	}
	return r.Progress.Waits
}
