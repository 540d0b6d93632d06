package rulesfile

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
)

func TestAFloodOfItemsIsRefusedBeforeItIsParsed(t *testing.T) {
	for _, item := range []string{"a,", "[", "- ", "- a\n", "-\r", "-\u0085", "?\u2028", "a:\r", "#\r\r", "---\r", "%TAG !a! b\r"} {
		text := strings.Repeat(item, 19e6/len(item))
		if item == "a," {
			text = "[" + text + "a]"
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parse(text)
		runtime.ReadMemStats(&after)
		require.ErrorContains(t, err, "r.yaml: the file has more than", "%q", item)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8*MaxSize), "%q", item)
	}
}

func TestTheMostAndLongestRulesFit(t *testing.T) {
	for _, filler := range []string{"a", ",", "user-7:", "%TAG "} {
		var list []detector.Rule
		for i := range detector.MaxRules {
			key := fmt.Sprint(i, strings.Repeat(filler, detector.MaxKeyLen))[:detector.MaxKeyLen]
			list = append(list, detector.Rule{Key: key, Limit: detector.Limit{Count: 5, Per: 1e9}})
		}
		rules, err := detector.Compile(list)
		require.NoError(t, err)
		file, err := parse(Format(File{App: "shop", Rules: rules}))
		require.NoError(t, err, filler)
		require.Equal(t, rules.List(), file.Rules.List())
	}
	_, err := parse("app: shop\nrules:\n" + strings.Repeat("- key: a\n", 5000))
	require.ErrorContains(t, err, "at most 1000")
}
