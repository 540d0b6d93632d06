package loads

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
)

// maxDepth ends a cycle of loaders that no single key gives away.
const maxDepth = 32

var (
	errOwnKey  = errors.New("hotkey: a loader read the key that it is loading, directly or through other loaders")
	errTooDeep = fmt.Errorf("hotkey: loaders that read through a cache are nested more than %d deep", maxDepth)
)

// Nesting is the chain of loaders that a read comes from. It is nil for a read
// that comes from none.
type Nesting struct {
	cache *Identity
	key   string // empty for a batch, whose loader may read one of its keys alone
	batch func() map[string]bool
	depth int
	outer *Nesting
}

// Identity tells one cache's keys from another's.
type Identity struct{ _ byte }

type nestingKey struct{}

// NestingOf returns the chain of loaders that a context has passed through.
func NestingOf(ctx context.Context) *Nesting {
	n, _ := ctx.Value(nestingKey{}).(*Nesting)
	return n
}

// Depth returns the number of loaders in the chain.
func (n *Nesting) Depth() int {
	if n == nil {
		return 0
	}
	return n.depth
}

// Check refuses a read that would never end.
func (n *Nesting) Check(cache *Identity, key string) error {
	if n.Depth() >= maxDepth {
		return errTooDeep
	}
	for ; n != nil; n = n.outer {
		if n.cache == cache && n.key == key && key != "" {
			return errOwnKey
		}
	}
	return nil
}

// Loads reports whether the innermost loader was asked for that key.
func (n *Nesting) Loads(key string) bool {
	return n != nil && (n.batch == nil && n.key == key || n.batch != nil && n.batch()[key])
}

// entered is the context of one call of a loader.
type entered struct {
	context.Context
	nesting Nesting
}

// Enter returns the context for a call of a cache's loader.
func Enter(ctx context.Context, cache *Identity, key string) context.Context {
	return enter(ctx, Nesting{cache: cache, key: key})
}

// EnterBatch is Enter for a loader of many keys.
func EnterBatch(ctx context.Context, cache *Identity, keys []string) context.Context {
	return enter(ctx, Nesting{cache: cache, batch: sync.OnceValue(func() map[string]bool {
		set := make(map[string]bool, len(keys))
		for _, key := range keys {
			set[key] = true
		}
		return set
	})})
}

func enter(ctx context.Context, n Nesting) context.Context {
	n.outer = NestingOf(ctx)
	n.depth = n.outer.Depth() + 1
	return &entered{ctx, n}
}

func (e *entered) Value(key any) any {
	if key == (nestingKey{}) {
		return &e.nesting
	}
	return e.Context.Value(key)
}

// AfterFunc passes on that of a loadContext.
func (e *entered) AfterFunc(run func()) (stop func() bool) { return context.AfterFunc(e.Context, run) }

// Guard runs a user's code, and passes a panic or a runtime.Goexit in it to fail.
// Loads have goroutines of their own, where a panic would end the process.
func Guard(fail func(error), run func()) {
	returned := false
	defer func() {
		if cause := recover(); !returned {
			fail(fmt.Errorf("hotkey: a loader or a tier panicked: %v\n%s", cause, debug.Stack()))
		}
	}()
	run()
	returned = true
}
