package main

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/detector"
)

// These are web07 and orm-busy from the benchmarks of cache2k, by headissue GmbH
// and Jens Wilke (CC BY 4.0), with one key on each line.
const (
	pagesTrace = "shop-pages.txt"
	ormTrace   = "shop-orm.txt.gz"
)

// workload is reads for a fleet to replay. The traces have no times, so the pace is our choice.
type workload struct {
	title string
	reads []string
	// hotRule is the rule for KeepHot. KeepAll always has the built-in one.
	hotRule detector.Rule
}

// over returns the row that compares something over a workload.
func over(load func(*bench) workload, compare func(replay)) func(*bench) {
	return func(b *bench) {
		w := load(b)
		compare(replay{bench: b, workload: w, masters: b.StartRedisCluster()})
	}
}

func shopPages(b *bench) workload {
	return workload{pagesTrace, readTrace(b, pagesTrace), detector.Rule{Threshold: 200, Window: time.Minute}}
}

func shopObjects(b *bench) workload { return workload{title: ormTrace, reads: readTrace(b, ormTrace)} }

// flashSale browses a catalogue by Zipf. After the first quarter, one item
// that nobody has looked at takes half of all reads.
func flashSale(b *bench) workload {
	catalogue := size(b, 100_000, 500)
	browsing, item, random := keys.Zipf(catalogue, size(b, 250_000, 4000)), keys.Name(catalogue), keys.Random(2)
	reads := make([]string, browsing.Len())
	for i := range reads {
		if reads[i] = browsing.At(i); i >= len(reads)/4 && random.IntN(2) == 0 {
			reads[i] = item
		}
	}
	return workload{title: "a flash sale", reads: reads}
}

func readTrace(b *bench, name string) (reads []string) {
	if b.traces == "" {
		b.Skip("skipped: it needs -traces with the directory of ", name)
	}
	file, err := os.Open(filepath.Join(b.traces, name))
	require.NoError(b, err)
	defer file.Close()
	var lines io.Reader = file
	if filepath.Ext(name) == ".gz" {
		lines, err = gzip.NewReader(file)
		require.NoError(b, err)
	}
	text, err := io.ReadAll(lines)
	require.NoError(b, err)
	if reads = strings.Fields(string(text)); b.quick {
		return reads[:min(len(reads), 2000)]
	}
	return reads
}
