package gossip

import (
	"bytes"
	"errors"
	"slices"
)

// SetKeys encrypts gossip with the first key, and accepts only what one of the
// keys decrypts. It can be called before Start, and again to change the keys.
func (g *Gossip) SetKeys(keys [][]byte) error {
	for _, key := range keys {
		if err := g.keyring.AddKey(key); err != nil {
			return err
		}
	}
	// Each goes to the front, so the unwanted ones end up last. Removing any key
	// but the last would write to a slice that memberlist is reading.
	var err error
	for _, key := range slices.Backward(keys) {
		err = errors.Join(err, g.keyring.UseKey(key))
	}
	for _, held := range slices.Backward(g.keyring.GetKeys()) {
		if !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, held) }) {
			err = errors.Join(err, g.keyring.RemoveKey(held))
		}
	}
	return err
}
