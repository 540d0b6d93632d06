//go:build !race

// Package race lets heavy tests shrink under the race detector.
package race

// Enabled says whether the race detector is on.
const Enabled = false
