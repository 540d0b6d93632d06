//go:build linux

package faults

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

var enabled = flag.Bool("faults", false, "run the fault suite; with -short, its short form")

// The test binary starts itself again, in the role that one of these names.
const (
	binaryVariable = "FAULTS_BINARY" // the suite, given the path of hotkey
	workerVariable = "FAULTS_WORKER" // a client, given its workerConfig
)

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	switch {
	case os.Getenv(workerVariable) != "":
		err = runWorker(os.Getenv(workerVariable))
	case *enabled && os.Getenv(binaryVariable) == "":
		err = runIsolated()
	case *enabled:
		if err = raiseLoopback(); err == nil {
			m.Run()
		}
	default:
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

// runIsolated builds hotkey, and runs the suite in new user and network
// namespaces. There it has no route out, and no right to change the machine's own network.
func runIsolated() error {
	os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	for _, program := range []string{"ip", "nft", "nsenter"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("install iproute2, nftables and util-linux: %w", err)
		}
	}
	dir, err := os.MkdirTemp("", "hotkey-faults-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "hotkey")
	if output, err := exec.Command("go", "build", "-o", binary, "../../../cmd/hotkey").CombinedOutput(); err != nil {
		return fmt.Errorf("building hotkey: %w\n%s", err, output)
	}

	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	suite := exec.CommandContext(interrupted, os.Args[0], os.Args[1:]...)
	suite.Env = append(os.Environ(), binaryVariable+"="+binary, "TMPDIR="+dir)
	if testing.Short() {
		// Dozens of processes share the cores, and idle threads would spin on them.
		suite.Env = append(suite.Env, "GOMAXPROCS=1")
	}
	suite.Stdout, suite.Stderr = os.Stdout, os.Stderr
	suite.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	if err := suite.Start(); err != nil {
		return fmt.Errorf("cannot make namespaces; allow user namespaces, or run as root: %w", err)
	}
	return suite.Wait()
}

// raiseLoopback lets the suite run Redis. It refuses any namespace but a new one,
// where alone the interface is down, so that no scenario changes the machine's network.
func raiseLoopback() error {
	loopback, err := net.InterfaceByName("lo")
	if err != nil {
		return err
	}
	if loopback.Flags&net.FlagUp != 0 {
		return fmt.Errorf("this is not the suite's own namespace; unset %s", binaryVariable)
	}
	return exec.Command("ip", "link", "set", "lo", "up").Run()
}

func requireEnabled(t *testing.T) {
	if !*enabled {
		t.Skip("run by `make faults`")
	}
}

// inParallel begins a scenario that runs beside others.
func inParallel(t *testing.T) {
	requireEnabled(t)
	t.Parallel()
}

// aloneInFullForm begins a scenario that would spoil the timings of others, or they its own.
func aloneInFullForm(t *testing.T) {
	if requireEnabled(t); testing.Short() {
		t.Parallel()
	}
}

// byForm picks a figure for the short form of the suite, or for the full one.
func byForm[T any](short, full T) T {
	if testing.Short() {
		return short
	}
	return full
}
