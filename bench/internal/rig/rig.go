// Package rig starts the processes that a benchmark measures, all on loopback,
// and reads what they cost.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience bounds every wait for something that must happen.
const patience = time.Minute

// ErrSkipped is the cause of a run that lacked something it needs.
var ErrSkipped = errors.New("skipped")

// Rig owns what one row starts. It is as much of a testing.TB as require and
// redistest use, so that a row reads like a test. Use it from one goroutine.
type Rig struct {
	testing.TB // nil: the interface has a private method
	// InitialData, if set, is a directory whose files each new node starts with.
	InitialData string

	config   Config
	ctx      context.Context
	cleanups []func()
	nodes    []*Node
	profiles int
	failure  error
}

// Config configures a Rig.
type Config struct {
	Name       string
	Binary     string // the hotkey program
	ProfileDir string // where Profile writes; empty for nowhere
}

// abort is the panic that ends a run early.
type abort struct{}

// Run calls work, stops all that it started, and returns why it failed, if it did.
func Run(ctx context.Context, config Config, work func(*Rig)) (err error) {
	r := &Rig{config: config, ctx: ctx}
	defer func() {
		if cause := recover(); cause != nil && cause != (abort{}) {
			panic(cause)
		}
		err = r.failure
	}()
	r.Within(func() { work(r) })
	return nil
}

// Within calls work, and then stops what it started.
func (r *Rig) Within(work func()) {
	outer := len(r.cleanups)
	defer func() {
		for len(r.cleanups) > outer {
			last := len(r.cleanups) - 1
			cleanup := r.cleanups[last]
			r.cleanups[last], r.cleanups = nil, r.cleanups[:last]
			cleanup()
		}
	}()
	work()
}

// Sleep lets time pass, unless the run is interrupted.
func (r *Rig) Sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
		r.Fatalf("%v", context.Cause(r.ctx))
	}
}

// Await waits until a condition holds.
func (r *Rig) Await(what string, holds func() bool) {
	for start := time.Now(); !holds(); r.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			r.Fatalf("waited in vain for %s", what)
		}
	}
}

// Pace calls step for each number below n, at a rate a second. After a delay it catches up.
func Pace(ctx context.Context, n int, rate float64, step func(i int)) {
	start := time.Now()
	for i := 0; i < n && ctx.Err() == nil; time.Sleep(time.Millisecond) {
		for due := min(n, 1+int(time.Since(start).Seconds()*rate)); i < due; i++ {
			step(i)
		}
	}
}

// Go runs work in the background, until its context ends with the current Within.
func (r *Rig) Go(work func(context.Context)) {
	ctx, cancel := context.WithCancel(r.ctx)
	done := make(chan struct{})
	r.Cleanup(func() { cancel(); <-done })
	go func() { defer close(done); work(ctx) }()
}

func (r *Rig) Name() string             { return r.config.Name }
func (r *Rig) Context() context.Context { return r.ctx }
func (r *Rig) Cleanup(cleanup func())   { r.cleanups = append(r.cleanups, cleanup) }
func (r *Rig) Helper()                  {}
func (r *Rig) FailNow()                 { panic(abort{}) }

func (r *Rig) Errorf(format string, args ...any) {
	r.failure = errors.Join(r.failure, fmt.Errorf(format, args...))
}

func (r *Rig) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	r.FailNow()
}

func (r *Rig) Skip(args ...any) {
	r.failure = skip(fmt.Sprint(args...))
	r.FailNow()
}

func (r *Rig) TempDir() string {
	dir, err := os.MkdirTemp("", "hotkey-bench-")
	require.NoError(r, err)
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

type skip string

func (s skip) Error() string { return string(s) }
func (skip) Unwrap() error   { return ErrSkipped }
