//go:build !linux

package pgtest

import "syscall"

func serverProcess() *syscall.SysProcAttr { return nil }

func handOver(string) error { return nil }
