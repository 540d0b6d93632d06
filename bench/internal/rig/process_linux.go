package rig

import "syscall"

// endWithParent leaves no server behind a run that is killed.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
