package client

import (
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/client/internal/weigh"
)

// entryBytes is about what a cache spends on a value besides its key and its contents.
const entryBytes = 400

// scale returns a value's weight for MaxBytes, and its size for the cluster, which is 0 if it is not known.
type scale[V any] func(key string, value V, kept bool) (weight int64, size uint32)

// newScale only glances at a value that is not kept: that needs no weight, and its reader is waiting.
func newScale[V any](custom func(string, V) int64) scale[V] {
	thorough, glance := weigh.Func[V](weigh.Thorough), weigh.Func[V](weigh.Glance)
	return func(key string, value V, kept bool) (weight int64, size uint32) {
		var bytes int64
		length, isText := textLength(value)
		switch {
		case kept && custom != nil:
			weight = max(0, custom(key, value))
			bytes = weight
		case kept:
			bytes = thorough(value)
			weight = entryBytes + int64(len(key)) + bytes
		case custom == nil && !isText: // with a Weigh of its own, a value may be unsafe to walk
			bytes = glance(value)
		}
		if isText {
			bytes = int64(length)
		}
		return weight, tally.Clamp(bytes)
	}
}

func textLength[V any](value V) (length int, isText bool) {
	switch text := any(&value).(type) {
	case *string:
		return len(*text), true
	case *[]byte:
		return len(*text), true
	}
	return 0, false
}
