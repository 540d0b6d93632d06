package gossip

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheKeyringHoldsExactlyTheLatestKeys(t *testing.T) {
	a, b, c := bytes.Repeat([]byte("a"), 32), bytes.Repeat([]byte("b"), 32), bytes.Repeat([]byte("c"), 32)
	var g Gossip
	for _, keys := range [][][]byte{{a}, {a, b}, {b, a}, {b}, {a, b, c}, {c, a}, {b}} {
		require.NoError(t, g.SetKeys(keys))
		require.Equal(t, keys, g.keyring.GetKeys())
	}
}
