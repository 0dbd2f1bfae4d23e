package lab

import (
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what a process has taken from the machine. Reading it needs Linux.
type Usage struct {
	// Resident and Peak are in bytes.
	Resident, Peak uint64
	CPU            time.Duration
}

// Usage reads that of the running process.
func (h *Handler) Usage() Usage {
	h.lab.t.Helper()
	return h.lab.usageOf(h.process.cmd.Process.Pid)
}

// Usage reads that of the function's process, which must have been invoked.
func (f *Lambda) Usage() Usage {
	l := f.emulator.lab
	l.t.Helper()
	pid, err := f.pid()
	l.Must(err)
	return l.usageOf(pid)
}

// SchedulerUsage reads that of the control plane's scheduler.
func (l *Lab) SchedulerUsage() Usage {
	l.t.Helper()
	return l.usageOf(l.plane.processes[len(l.plane.processes)-1].cmd.Process.Pid)
}

func (l *Lab) usageOf(pid int) Usage {
	l.t.Helper()
	process, err := procfs.NewProc(pid)
	l.Must(err)
	status, err := process.NewStatus()
	l.Must(err)
	stat, err := process.Stat()
	l.Must(err)
	return Usage{Resident: status.VmRSS, Peak: status.VmHWM, CPU: time.Duration(stat.CPUTime() * float64(time.Second))}
}
