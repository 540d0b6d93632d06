//go:build linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"unsafe"
)

const app = "shop"

// Holds are far shorter than the faults, so a key whose reads go astray does cool.
const rules = `
app: shop
rules:
  - {prefix: "",           threshold: 10,      window: 1s,    hold: 2s}
  - {prefix: "h:shared:",  threshold: 60,      window: 1s,    hold: 2s}
  - {prefix: "h:flicker:", threshold: 5,       window: 100ms, hold: 100ms}
  - {prefix: "a:",         threshold: 1000000, window: 1s,    hold: 2s}
`

// Each client has two caches. No key of the second ever turns hot.
const (
	keepHotPrefix = "h:"
	keepAllPrefix = "a:"
	// keepAllEntries has room for the steady keys, and a quarter of the passing ones.
	keepAllEntries = 200
)

// readRate is how often each client reads each steady key, a second.
const readRate = 50

// kind is a family of keys that are used alike.
type kind struct {
	prefix       string
	first, count int // their rows in the store
}

var (
	// Steady keys are read all the time. These must stay hot.
	busy   = kind{"h:busy:", 0, 16}    // written all the time
	rare   = kind{"h:rare:", 16, 24}   // written so seldom that the next invalidation cannot hide a lost one
	quiet  = kind{"h:quiet:", 40, 32}  // never written, so that every load is the SDK's choice
	shared = kind{"h:shared:", 72, 12} // at the threshold only by the reads of several clients

	hotKeys = slices.Concat(busy.keys(), rare.keys(), quiet.keys(), shared.keys())

	flicker = kind{"h:flicker:", 84, 8} // written while they heat and cool
	cold    = kind{"h:cold:", 92, 1000}

	// These steady keys are kept though they are cold.
	keptBusy  = kind{"a:busy:", 1092, 16}
	keptRare  = kind{"a:rare:", 1108, 24}
	keptQuiet = kind{"a:quiet:", 1132, 64}
	passing   = kind{"a:passing:", 1196, 400} // written while they are evicted and loaded again

	quietKeys = slices.Concat(quiet.keys(), keptQuiet.keys())
	kinds     = []kind{busy, rare, quiet, shared, flicker, cold, keptBusy, keptRare, keptQuiet, passing}
)

// newPrefix marks keys that a scenario heats, to see how soon they are found.
const newPrefix = "new:"

func (k kind) any() string { return k.prefix + strconv.Itoa(rand.N(k.count)) }

func (k kind) has(key string) bool { return strings.HasPrefix(key, k.prefix) }

func (k kind) keys() (keys []string) {
	for i := range k.count {
		keys = append(keys, fmt.Sprint(k.prefix, i))
	}
	return keys
}

// store is the origin: a version for each key, in memory that all clients share.
// No fault touches it.
type store []atomic.Int64

func openStore(path string) (store, error) {
	rows := passing.first + passing.count
	size := rows * int(unsafe.Sizeof(atomic.Int64{}))
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := file.Truncate(int64(size)); err != nil {
		return nil, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*atomic.Int64)(unsafe.Pointer(&memory[0])), rows), nil
}

// row returns a key's version, or nil if the store has no such key.
func (s store) row(key string) *atomic.Int64 {
	for _, k := range kinds {
		if number, found := strings.CutPrefix(key, k.prefix); found {
			i, _ := strconv.Atoi(number)
			return &s[k.first+i]
		}
	}
	return nil
}
