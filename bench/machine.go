package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"runtime"

	"github.com/prometheus/procfs"
)

// describeMachine returns the hardware line.
func describeMachine() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	processors, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	memory, err := proc.Meminfo()
	if err != nil {
		return "", err
	}
	line := fmt.Sprintf("%s, %d cores, %.0f GiB, %s/%s, %s", processors[0].ModelName, runtime.NumCPU(),
		float64(*memory.MemTotalBytes)/(1<<30), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if version, err := exec.Command("redis-server", "--version").Output(); err == nil {
		line += ", Redis " + regexp.MustCompile(`[0-9.]+`).FindString(string(version))
	}
	return line, nil
}
