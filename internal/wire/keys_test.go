package wire

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestCheckName(t *testing.T) {
	for _, name := range []string{"shop", "0", "Node-1.eu_west", strings.Repeat("a", 128)} {
		require.NoError(t, CheckName("app", name))
	}
	for _, name := range []string{"", "..", "-a", "a/b", "a b", "shop\n", "é", strings.Repeat("a", 1<<20)} {
		err := CheckName("app", name)
		require.ErrorContains(t, err, "the app name")
		require.Less(t, len(err.Error()), 300)
		require.NotContains(t, err.Error(), "\n")
	}
}

func TestKeysOfAnyBytesTravelInTwins(t *testing.T) {
	keys := []string{"é", "\xff"}
	for _, key := range keys {
		message := &pb.Rule{}
		message.Key, message.KeyBytes = Twin(key)
		got, err := CheckedKey(overTheWire(t, message))
		require.NoError(t, err)
		require.Equal(t, key, got)
	}
	texts, raws := Twins(keys)
	require.Equal(t, keys[:1], texts)
	require.Equal(t, keys[1:], Strings(raws))
	require.Equal(t, keys, Strings(Bytes(keys)))
}

func TestBadKeysAreRefused(t *testing.T) {
	_, err := CheckedKey(&pb.Rule{Key: "a", KeyBytes: []byte("b")})
	require.ErrorContains(t, err, "not both")
	_, err = CheckedKey(&pb.Rule{})
	require.ErrorContains(t, err, "empty")
	require.EqualError(t, CheckKeys([]string{"a", ""}), "key 2: the key is empty")
}

func TestPagesHoldEveryKeyAndFitInAMessage(t *testing.T) {
	require.Empty(t, slices.Collect(Pages(nil)))
	keys := append(slices.Repeat([]string{strings.Repeat("k", detector.MaxKeyLen)}, 200), "last")
	pages := slices.Collect(Pages(keys))
	require.Equal(t, keys, slices.Concat(pages...))
	for _, page := range pages {
		require.Less(t, len(strings.Join(page, "")), pageBytes+detector.MaxKeyLen)
	}
}
