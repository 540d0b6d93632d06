package show

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKey(t *testing.T) {
	for key, want := range map[string]string{
		"product:42":     `product:42`,
		`商品:{"é"}\`:      `商品:{"é"}\`,
		"":               `""`,
		"two words":      `"two words"`,
		`"a"`:            `"\"a\""`,
		"\x1b[2J\r\n":    `"\x1b[2J\r\n"`,
		"\xff":           `"\xff"`,
		"a\u202eb\u009b": `"a\u202eb\u009b"`,
	} {
		require.Equal(t, want, Key(key))
	}
}
