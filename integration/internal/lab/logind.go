package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/offramp/offramp/integration/internal/programs"
)

const (
	logindPath = "/org/freedesktop/login1"
	logindAPI  = "org.freedesktop.login1.Manager"
	prepare    = logindAPI + ".PrepareForShutdown"

	busConfig = `<busconfig>
  <listen>%s</listen>
  <auth>EXTERNAL</auth>
  <policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>`
)

// logind stands in for one boot's systemd-logind, on a real dbus-daemon of its own.
type logind struct {
	address, configDir string
	daemon             *process
	conn               *dbus.Conn

	mu    sync.Mutex
	limit time.Duration
	locks []inhibitor
}

// inhibitor is a pipe. It is held while anyone has the writing end open.
type inhibitor struct {
	ours     *os.File
	released chan struct{}
}

func (l *Lab) startLogind(dir string) *logind {
	l.t.Helper()
	d := &logind{address: "unix:path=" + filepath.Join(dir, "bus"), configDir: filepath.Join(dir, "logind.conf.d"), limit: 5 * time.Second}
	program, err := programs.Find(l.ctx, "dbus-daemon")
	l.Must(err)
	config := filepath.Join(dir, "bus.conf")
	l.Must(os.WriteFile(config, fmt.Appendf(nil, busConfig, d.address), 0o600))
	d.daemon, err = startProcess(program, []string{"--nofork", "--config-file=" + config}, []string{}, nil)
	l.Must(err)
	l.tasks.atClose(d.stop)
	l.Must(poll(l.ctx, "dbus-daemon", Patience, func() (bool, error) {
		d.conn, err = dbus.Connect(d.address, dbus.WithContext(l.ctx))
		return err == nil, d.daemon.unexpectedExit()
	}))

	l.Must(errors.Join(
		d.conn.ExportMethodTable(map[string]any{"Inhibit": d.inhibit}, logindPath, logindAPI),
		d.conn.ExportMethodTable(map[string]any{"Get": d.property}, logindPath, "org.freedesktop.DBus.Properties"),
		d.conn.ExportMethodTable(map[string]any{"KillUnit": d.killUnit}, "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"),
	))
	for _, name := range []string{"org.freedesktop.login1", "org.freedesktop.systemd1"} {
		_, err := d.conn.RequestName(name, dbus.NameFlagDoNotQueue)
		l.Must(err)
	}
	return d
}

func (d *logind) stop() {
	d.daemon.kill()
	d.handOver()
}

func (d *logind) inhibit(what, _, _, mode string) (dbus.UnixFD, *dbus.Error) {
	if what != "shutdown" || mode != "delay" {
		return 0, dbus.MakeFailedError(fmt.Errorf("a %s lock on %s is not a delay of shutdown", mode, what))
	}
	r, w, err := os.Pipe()
	if err != nil {
		return 0, dbus.MakeFailedError(err)
	}
	lock := inhibitor{ours: w, released: make(chan struct{})}
	go func() {
		defer close(lock.released)
		defer r.Close()
		_, _ = io.Copy(io.Discard, r) // Only its end matters.
	}()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.locks = append(d.locks, lock)
	return dbus.UnixFD(w.Fd()), nil
}

// handOver closes our copies of the locks, which inhibit cannot do before its reply is sent.
func (d *logind) handOver() []inhibitor {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, lock := range d.locks {
		_ = lock.ours.Close() // It may be closed already.
	}
	return slices.Clone(d.locks)
}

func (d *logind) held() bool {
	return slices.ContainsFunc(d.handOver(), func(lock inhibitor) bool { return !closed(lock.released) })
}

func (d *logind) currentLimit() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.limit
}

func (d *logind) property(api, name string) (dbus.Variant, *dbus.Error) {
	if api != logindAPI || name != "InhibitDelayMaxUSec" {
		return dbus.Variant{}, dbus.MakeFailedError(fmt.Errorf("no property %s.%s", api, name))
	}
	return dbus.MakeVariant(uint64(d.currentLimit().Microseconds())), nil
}

// killUnit reloads the drop-ins. The last in order of name wins.
func (d *logind) killUnit(unit, _ string, signal int32) *dbus.Error {
	if unit != "systemd-logind.service" || syscall.Signal(signal) != syscall.SIGHUP {
		return dbus.MakeFailedError(fmt.Errorf("signal %d to %s is not a reload of logind", signal, unit))
	}
	files, _ := filepath.Glob(filepath.Join(d.configDir, "*.conf")) // The pattern is sound.
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return dbus.MakeFailedError(err)
		}
		if _, seconds, ok := strings.Cut(string(text), "[Login]\nInhibitDelayMaxSec="); ok {
			if d.limit, err = time.ParseDuration(strings.TrimSpace(seconds) + "s"); err != nil {
				return dbus.MakeFailedError(err)
			}
		}
	}
	return nil
}
