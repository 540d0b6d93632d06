package client

import (
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/client/internal/weigh"
)

// entryBytes is about what a cache spends on a value besides its key and its contents.
const entryBytes = 400

// scale returns a value's weight for MaxBytes, and its size for the cluster, which is 0 if it is not known.
type scale[V any] func(key string, value V, kept bool) (weight int64, size uint32)

func newScale[V any](custom func(string, V) int64) scale[V] {
	estimate := weigh.Func[V]()
	return func(key string, value V, kept bool) (weight int64, size uint32) {
		var bytes int64
		if custom == nil {
			bytes = estimate(value)
			weight = entryBytes + int64(len(key)) + bytes
		} else if kept { // it may cost too much for every cold read
			weight = max(0, custom(key, value))
			bytes = weight
		}
		switch text := any(&value).(type) {
		case *string:
			bytes = int64(len(*text))
		case *[]byte:
			bytes = int64(len(*text))
		}
		return weight, tally.Clamp(bytes)
	}
}
