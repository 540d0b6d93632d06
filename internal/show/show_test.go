package show

import (
	"strconv"
	"strings"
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

func TestChat(t *testing.T) {
	require.Equal(t, "`product:*_42_*`", Chat("product:*_42_*"))
	require.Equal(t, "`list:"+strings.Repeat("é", 35)+"…"+strings.Repeat("é", 37)+":42`", Chat("list:"+strings.Repeat("é", 2000)+":42"))

	for _, key := range []string{"<!channel>", "@here", "a`*b*`c", "<https://example.com|press>", "&lt;", "a\n# b", "\xff", `a\`, ""} {
		span := Chat(key)
		inside := span[1 : len(span)-1]
		require.Equal(t, "`"+inside+"`", span)
		require.NotRegexp(t, "[`<>&@\n]|://", inside)
		unquoted, err := strconv.Unquote(inside)
		require.NoError(t, err)
		require.Equal(t, key, unquoted)
	}
}

func TestNumbers(t *testing.T) {
	require.Equal(t, []string{"0", "0.017", "2.5", "10", "12,346"}, []string{Rate(0), Rate(1.0 / 60), Rate(2.5), Rate(9.99), Rate(12345.6)})
	require.Equal(t, []string{"0%", "99%", "100%"}, []string{Share(0, 0), Share(999, 1000), Share(7, 5)})
	require.Empty(t, Sparkline(nil, 10))
	require.Equal(t, "▁▁", Sparkline([]float32{0, 0}, 10))
	require.Equal(t, "▁▂▅█", Sparkline([]float32{0, 1, 500, 1000}, 10))
	require.Equal(t, "▁█▂", Sparkline([]float32{0, 0, 0, 1000, 1, 0, 0}, 3))
}
