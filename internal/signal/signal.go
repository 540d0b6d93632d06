// Package signal has the few ways in which goroutines here wake each other.
package signal

import "context"

// Send wakes the reader of a channel with room for one, and never blocks.
func Send(wakeUp chan<- struct{}) {
	select {
	case wakeUp <- struct{}{}:
	default:
	}
}

// Wait waits for a signal, and reports false if ctx ended instead.
func Wait(ctx context.Context, wakeUp <-chan struct{}) bool {
	select {
	case <-wakeUp:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Closed reports whether a channel that is only ever closed has been.
func Closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
