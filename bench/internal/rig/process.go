package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// Process is a running program, as /proc shows it.
type Process struct {
	rig *Rig
	pid int
}

// Self returns this process.
func (r *Rig) Self() Process { return Process{r, os.Getpid()} }

// CPU returns the processor time of all threads so far, in the kernel too.
// The scheduler counts it in nanoseconds, where /proc/PID/stat has 10 ms ticks.
func (p Process) CPU() (total time.Duration) {
	threads, err := procfs.AllThreads(p.pid)
	require.NoError(p.rig, err)
	for _, thread := range threads {
		stat, err := thread.Schedstat()
		require.NoError(p.rig, err)
		total += time.Duration(stat.RunningNanoseconds)
	}
	return total
}

// CPUDuring returns the processor time that the process takes while work runs.
func (p Process) CPUDuring(work func()) time.Duration {
	before := p.CPU()
	work()
	return p.CPU() - before
}

// RSS returns the resident memory in bytes.
func (p Process) RSS() float64 { return float64(p.status().VmRSS) }

// PeakRSS returns the most that RSS has ever been.
func (p Process) PeakRSS() float64 { return float64(p.status().VmHWM) }

func (p Process) status() procfs.ProcStatus {
	proc, err := procfs.NewProc(p.pid)
	require.NoError(p.rig, err)
	status, err := proc.NewStatus()
	require.NoError(p.rig, err)
	return status
}

// LiveMemory returns the bytes of this process's reachable heap and its stacks.
func LiveMemory() float64 {
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// Start starts a program, and returns the first line of its output that contains ready.
func (r *Rig) Start(cmd *exec.Cmd, ready string) (process Process, line string) {
	log, err := os.Create(filepath.Join(r.TempDir(), "log"))
	require.NoError(r, err)
	defer log.Close()
	cmd.Env = withoutSettings(cmd)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, endWithParent()
	require.NoError(r, cmd.Start())
	exited := make(chan struct{}, 1)
	go func() { _ = cmd.Wait(); exited <- struct{}{} }()
	r.Cleanup(func() { _ = cmd.Process.Kill(); <-exited })

	r.Await(cmd.Path+" to start", func() bool {
		ended := len(exited) > 0
		output, err := os.ReadFile(log.Name())
		require.NoError(r, err)
		require.False(r, ended, "%s ended: %s", cmd.Path, output)
		for line = range strings.Lines(string(output)) {
			if strings.Contains(line, ready) && strings.HasSuffix(line, "\n") {
				return true
			}
		}
		return false
	})
	return Process{r, cmd.Process.Pid}, line
}
