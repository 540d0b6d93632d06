package wire

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// PackKeys packs a list of keys or prefixes.
func PackKeys(keys []string) *pb.Keys {
	packed := &pb.Keys{Keys: []byte(strings.Join(keys, "")), Lengths: make([]uint32, len(keys))}
	for i, key := range keys {
		packed.Lengths[i] = uint32(len(key))
	}
	return packed
}

// KeyList is a packed list that has been checked. Its keys share the memory of
// the message, which may be borrowed, as a [Frame]'s is. Clone any that are kept.
type KeyList struct {
	text    string
	lengths []uint32
}

// ListKeys checks a packed list.
func ListKeys(packed *pb.Keys) (KeyList, error) {
	rest := len(packed.GetKeys())
	for i, length := range packed.GetLengths() {
		if length > detector.MaxKeyLen || int(length) > rest {
			return KeyList{}, fmt.Errorf("malformed list: key %d has the length %d", i+1, length)
		}
		rest -= int(length)
	}
	if rest > 0 {
		return KeyList{}, fmt.Errorf("malformed list: %d bytes follow the last key", rest)
	}
	return KeyList{unsafe.String(unsafe.SliceData(packed.GetKeys()), len(packed.GetKeys())), packed.GetLengths()}, nil
}

// Len returns the number of keys.
func (l KeyList) Len() int { return len(l.lengths) }

// All yields each key with its index.
func (l KeyList) All(yield func(int, string) bool) {
	for i, length := range l.lengths {
		if !yield(i, l.text[:length]) {
			return
		}
		l.text = l.text[length:]
	}
}

// UnpackKeys is the reverse of PackKeys. The keys share memory, as in a [KeyList].
func UnpackKeys(packed *pb.Keys) ([]string, error) {
	list, err := ListKeys(packed)
	keys := make([]string, list.Len())
	for i, key := range list.All {
		keys[i] = key
	}
	return keys, err
}
