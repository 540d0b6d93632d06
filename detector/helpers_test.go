package detector

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const sec = time.Second

func compile(t *testing.T, list ...Rule) *Rules {
	t.Helper()
	rules, err := Compile(list)
	require.NoError(t, err)
	return rules
}

func newDetector(t *testing.T, list ...Rule) *Detector {
	t.Helper()
	return New(NewTable(1<<20), "shop", compile(t, list...))
}

func read(d *Detector, now time.Duration, key string, count uint32) []Change {
	return d.Add(now, []Access{{key, count}})
}

func hotKeys(d *Detector) []string { return slices.Sorted(d.Hot()) }

func numbered(prefix string, keys int, count uint32) []Access {
	report := make([]Access, keys)
	for i := range report {
		report[i] = Access{prefix + strconv.Itoa(i), count}
	}
	return report
}
