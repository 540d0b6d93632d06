package redistier

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hotkey/hotkey/client"
)

// This file is the stored format, which other versions and outside writers rely
// on. The version is in the contents, never in the name, so that during an
// upgrade each version's deletes reach the other's entries.
const (
	marker       = ":hk"
	valueMark    = "1v:"
	notFoundMark = "1n:"
	tokenMark    = "1t:"
	// An entry that is being refreshed has this, a token's characters and a colon
	// before it. Being in the entry, the token goes with it at any writer's UNLINK.
	refreshMark = "1r:"
	// finalMark, a refreshMark with no token, says that a refresh gave no more time.
	finalMark = refreshMark + ":"
)

func (t *Tier[V]) entryName(key string) string { return t.config.Namespace + marker + ":" + key }

// copyName puts its tag first, where it overrules any {tag} in the key.
func (t *Tier[V]) copyName(tag, key string) string {
	return t.config.Namespace + marker + "{" + tag + "}:" + key
}

// encode returns what stands for a result in Redis, or "" if nothing does.
func (t *Tier[V]) encode(result client.Result[V]) string {
	if errors.Is(result.Err, client.ErrNotFound) {
		return notFoundMark
	}
	if result.Err != nil {
		return ""
	}
	data, err := safely(t.codec.Encode, result.Value)
	if err != nil {
		if t.counts.unencodable.Add(1) == 1 {
			t.config.Logger.Warn("hotkey: a value cannot be encoded, and stays out of Redis; Stats counts any others", "error", err)
		}
		return ""
	}
	return valueMark + string(data)
}

func (t *Tier[V]) decode(stored string) (result client.Result[V], ok bool) {
	if marked, isMarked := strings.CutPrefix(stored, refreshMark); isMarked {
		_, stored, _ = strings.Cut(marked, ":")
	}
	if data, isValue := strings.CutPrefix(stored, valueMark); isValue {
		value, err := safely(t.codec.Decode, []byte(data))
		return client.Result[V]{Value: value}, err == nil
	}
	return client.Result[V]{Err: client.ErrNotFound}, stored == notFoundMark
}

// safely makes a codec's panic an error, since the read can do without Redis.
func safely[In, Out any](convert func(In) (Out, error), in In) (out Out, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the codec panicked: %v", cause)
		}
	}()
	return convert(in)
}
