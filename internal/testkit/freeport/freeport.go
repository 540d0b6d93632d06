// Package freeport gives tests loopback ports that stay theirs while a server
// on them is down.
package freeport

import (
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// The ports lie below those that systems hand out for port 0 and for outgoing
// connections, which could take one at any moment.
const first, count = 10_000, 10_000

// Address returns a 127.0.0.1:PORT that is free for TCP and UDP. Until the test
// ends, no other caller gets it, in this process or another.
func Address(t testing.TB) string {
	t.Helper()
	var err error
	for range 100 {
		port := first + rand.IntN(count)
		var lock net.PacketConn // a twin port, held as a lock
		if lock, err = net.ListenPacket("udp", loopback(port+count)); err != nil {
			continue
		}
		t.Cleanup(func() { _ = lock.Close() })
		if err = probe(loopback(port)); err == nil {
			return loopback(port)
		}
	}
	t.Fatalf("no free port: %v", err)
	return ""
}

// AwaitRelease waits until a server that has stopped could listen at its address again.
// A program that another test is starting has a copy of each socket for a moment.
func AwaitRelease(t testing.TB, address string) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := probe(address); err != nil; err = probe(address) {
		if time.Now().After(deadline) {
			t.Fatalf("the port was not released: %v", err)
		}
		time.Sleep(time.Millisecond)
	}
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func probe(address string) error {
	// A child that is forked now would keep the port until its exec. On other
	// systems package net may take this lock itself.
	if runtime.GOOS == "linux" {
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	return udp.Close()
}
