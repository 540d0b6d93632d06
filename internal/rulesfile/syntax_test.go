package rulesfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASyntaxErrorNamesItsOwnLine(t *testing.T) {
	lines := []string{"app: shop", "rules:"}
	for i := range 12 {
		lines = append(lines, fmt.Sprintf(`  - prefix: "p%d:"`, i), "    threshold: 5", "    window: 1s", "")
	}
	for _, mistake := range []struct {
		line int
		text string
	}{
		{31, ` - prefix: "p7:"`},
		{31, `  -prefix: "p7:"`},
		{32, "   threshold: 5"},
		{32, "    threshold:5"},
		{32, "\tthreshold: 5"},
		{32, "    threshold: *five"},
		{33, "     window: 1s"},
		{33, "    window: '1s"},
		{49, "   window: 1s"},
		{1, "app: shop: a"},
	} {
		edited := slices.Clone(lines)
		edited[mistake.line-1] = mistake.text
		_, err := parse(strings.Join(edited, "\n"))
		require.ErrorContains(t, err, fmt.Sprintf("r.yaml: line %d: ", mistake.line), mistake.text)
	}
}
