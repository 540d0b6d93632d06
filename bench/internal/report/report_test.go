package report

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMarkdown(t *testing.T) {
	var r Report
	r.Compare(
		Line{Work: "read", Unit: "ns", Ours: 41.26, Peer: "map", Theirs: 50, Target: AtMostTimes(1)},
		Line{Work: "ingest", Unit: "/s", Ours: 14000, Peer: "Redis", Theirs: 1000, Target: AtLeastTimes(15)},
		Line{Work: "size", Unit: "B", Ours: 100.4, Target: AtMost(100)},
		Line{Work: "allocations", Ours: 0.00001234},
	)
	r.Notef("Skipped %d row.", 1)
	for _, cell := range []string{"a", "b"} {
		r.Also(Table{Title: "More", Method: "How.", Header: []string{"What"}, Rows: [][]string{{cell}}})
	}
	require.Equal(t, `
| Work | hotkey | Peer | Peer's figure | hotkey ÷ peer | Target | Result |
| --- | --- | --- | --- | --- | --- | --- |
| read | 41.3 ns | map | 50 ns | 0.825 | at most 1× | met |
| ingest | 14,000 /s | Redis | 1,000 /s | 14 | at least 15× | **missed** |
| size | 100 B |  |  |  | at most 100 | **missed** |
| allocations | 0.0000123 |  |  |  |  |  |

- Skipped 1 row.

### More

How.

| What |
| --- |
| a |
| b |
`, r.Markdown())
}

func TestSeries(t *testing.T) {
	var s Series
	for x := 200; x > 0; x-- {
		s.Add(float64(x))
	}
	require.Equal(t, 100.5, s.Median())
	require.Equal(t, 198.0, s.P99())
	require.Equal(t, 2.0, Series{9, 1, 2}.Median())
	require.Equal(t, 9.0, Series{9, 1, 2}.P99())
}
