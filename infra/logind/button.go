package logind

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// From linux/input-event-codes.h.
const evKey, keyPower, keyDown = 1, 116, 1

// inputEvent is the kernel's input_event, on a 64-bit machine.
type inputEvent struct {
	Time       [2]int64
	Type, Code uint16
	Value      int32
}

// KubeletHoldsLock reports whether the kubelet delays shutdowns, as it does when its own graceful shutdown is on.
func (c *Conn) KubeletHoldsLock(ctx context.Context) (bool, error) {
	type inhibitor struct {
		What, Who, Why, Mode string
		UID, PID             uint32
	}
	var all []inhibitor
	if err := call(ctx, c.bus.Object(service, object), api+".ListInhibitors").Store(&all); err != nil {
		return false, fmt.Errorf("list logind's locks: %w", err)
	}
	return slices.ContainsFunc(all, func(i inhibitor) bool { return i.Who == "kubelet" && i.Mode == "delay" && i.UID == 0 }), nil
}

// TakePowerButton has logind ignore the power button until ctx or the process ends. The channel gives nil for a press,
// or the error with which a device failed; logind then has the button again. root holds sys and dev.
func (c *Conn) TakePowerButton(ctx context.Context, root string) (_ <-chan error, err error) {
	var action string
	if err := call(ctx, c.bus.Object(service, object), getProperty, api, "HandlePowerKey").Store(&action); err != nil {
		return nil, fmt.Errorf("read logind's HandlePowerKey: %w", err)
	}
	if action != "poweroff" {
		return nil, fmt.Errorf("logind's HandlePowerKey is %q, not poweroff", action)
	}
	paths := powerButtons(root)
	if len(paths) == 0 {
		return nil, errors.New("no input device has a power button")
	}
	ctx, giveBack := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			giveBack()
		}
	}()
	// The lock covers every button, so each must be open before it is taken.
	events := make(chan error, len(paths))
	var devices []*os.File
	for _, path := range paths {
		device, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) //nolint:gosec // the kernel names it
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = device.Close() })
		devices = append(devices, device)
	}
	lock, err := c.inhibit(ctx, "handle-power-key", "block")
	if err != nil {
		return nil, fmt.Errorf("take a lock on the power button: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = lock.Close() })
	for _, device := range devices {
		go func() {
			err := awaitPress(device)
			if err != nil {
				giveBack()
			}
			events <- err
		}()
	}
	return events, nil
}

// pressFile lasts for one boot. logind reads only the files there that end in .conf.
const pressFile = "offramp-pressed"

// KeepPress notes a press for the next process, should this one end before PowerOff.
func (c *Conn) KeepPress() error {
	return os.WriteFile(filepath.Join(c.configDir, pressFile), nil, 0o600)
}

// KeptPress is the time of a press that logind has yet to hear of, or zero.
func (c *Conn) KeptPress() time.Time {
	info, err := os.Stat(filepath.Join(c.configDir, pressFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// PowerOff does what logind would have done about the button.
func (c *Conn) PowerOff(ctx context.Context) error {
	if err := call(ctx, c.bus.Object(service, object), api+".PowerOff", false).Err; err != nil && !inProgress(err) {
		return fmt.Errorf("ask logind to power off: %w; run `systemctl poweroff`", err)
	}
	return os.RemoveAll(filepath.Join(c.configDir, pressFile))
}

// powerButtons lists the devices that have the key. sysfs gives each one's keys as a bitmap, in words, the highest first.
func powerButtons(root string) (paths []string) {
	const wordBits = 64
	inputs, _ := filepath.Glob(filepath.Join(root, "sys/class/input/event*")) // The pattern is sound.
	for _, input := range inputs {
		bitmap, _ := os.ReadFile(filepath.Join(input, "device/capabilities/key")) //nolint:gosec // the kernel names it, and it may have no keys
		words := strings.Fields(string(bitmap))
		if i := len(words) - 1 - keyPower/wordBits; i >= 0 {
			if word, err := strconv.ParseUint(words[i], 16, wordBits); err == nil && word&(1<<(keyPower%wordBits)) != 0 {
				paths = append(paths, filepath.Join(root, "dev/input", filepath.Base(input)))
			}
		}
	}
	return paths
}

func awaitPress(device *os.File) error {
	for {
		var e inputEvent
		if err := binary.Read(device, binary.NativeEndian, &e); err != nil {
			return fmt.Errorf("read %s: %w", device.Name(), err)
		}
		if e.Type == evKey && e.Code == keyPower && e.Value == keyDown {
			return nil
		}
	}
}
