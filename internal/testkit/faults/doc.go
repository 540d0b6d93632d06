// Package faults tests the promises on real processes: nodes and clients, each
// in a network namespace of its own, that are killed, paused and cut apart.
// It runs only when asked to, by `make faults`. See docs/faults.md.
package faults
