// Package leak finds the goroutines and the memory that tests leave behind.
package leak

import (
	"log"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// patience outlasts the probes of memberlist and go-redis, which end by their own
// timeouts after a shutdown. goleak itself waits for under half a second.
const patience = 15 * time.Second

// VerifyTestMain runs the tests, and then waits for their goroutines to end.
func VerifyTestMain(m *testing.M, options ...goleak.Option) {
	if m.Run() != 0 {
		return
	}
	deadline := time.Now().Add(patience)
	for err := goleak.Find(options...); err != nil; err = goleak.Find(options...) {
		if time.Now().After(deadline) {
			log.Fatal(err)
		}
	}
}
