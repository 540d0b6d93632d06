//go:build linux

package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// process is a child that ends with its scenario, or with the suite if that dies first.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	exited chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	require.NoError(t, cmd.Start())
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited
		<-p.exited
	})
	return p
}

// signal fails the test if the process has died by itself.
func (p *process) signal(signal syscall.Signal) {
	require.NoError(p.t, p.cmd.Process.Signal(signal), "%v", p.cmd)
}

func (p *process) wait() *os.ProcessState {
	select {
	case <-p.exited:
	case <-time.After(patience):
		require.FailNow(p.t, "the process did not exit", "%v", p.cmd)
	}
	return p.cmd.ProcessState
}

// openLog returns a file for a process's log, which is shown if the test fails.
func openLog(t *testing.T, name string) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), name+".log"))
	require.NoError(t, err)
	t.Cleanup(func() {
		file.Close()
		if text, _ := os.ReadFile(file.Name()); t.Failed() && len(text) > 0 {
			t.Logf("the log of %s:\n%s", name, text)
		}
	})
	return file
}
