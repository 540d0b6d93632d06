package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
)

// traceKind is a format of trace, and the reads a second that such a trace tends to have.
type traceKind struct {
	name, header string
	rate         int
	line         func(at time.Time, key string, client int) string
}

var traceKinds = []traceKind{
	{"keys", "", 20_000, func(_ time.Time, key string, _ int) string { return key }},
	{"CSV", "time,key,op,client\n", 1000, func(at time.Time, key string, client int) string {
		return fmt.Sprintf("%s,%s,GET,web-%d", at.Format(time.RFC3339Nano), key, client)
	}},
	{"an access log", "", 20, func(at time.Time, key string, client int) string {
		return fmt.Sprintf(`192.0.2.%d - - [%s] "GET /%s HTTP/1.1" 200 5120 "-" "Mozilla/5.0 (X11; Linux x86_64)"`, client, at.Format("02/Jan/2006:15:04:05 -0700"), key)
	}},
	{"MONITOR", "OK\n", 20_000, func(at time.Time, key string, client int) string {
		return fmt.Sprintf(`%d.%06d [0 192.0.2.%d:50412] "GET" %q`, at.Unix(), at.Nanosecond()/1000, client, key)
	}},
}

func (k traceKind) write(b *bench, reads int) (path string) {
	text, random, sequence := bytes.NewBufferString(k.header), keys.Random(1), keys.Zipf(1_000_000, reads)
	at := time.Date(2030, 11, 29, 8, 0, 0, 0, time.UTC)
	for i := range reads {
		at = at.Add(time.Duration(random.ExpFloat64() * float64(time.Second) / float64(k.rate)))
		fmt.Fprintln(text, k.line(at, sequence.At(i), random.IntN(200)))
	}
	path = filepath.Join(b.TempDir(), "trace")
	require.NoError(b, os.WriteFile(path, text.Bytes(), 0o600))
	return path
}

// tracesRow times `hotkey tune` with its 24 rules on each format, and `hotkey replay` flat out.
func tracesRow(b *bench) {
	cluster := b.StartCluster(clusterSize, nil)
	timeTrace := func(what, path string, reads int, replay bool) {
		command := func(run func(...string) []byte, args ...string) task {
			return task{fmt.Sprintf("`hotkey %s`, %s reads of %s", args[0], report.Count(reads), what), func() {
				var result struct{ Reads int }
				require.NoError(b, json.Unmarshal(run(append(args, "--json", path)...), &result))
				require.Equal(b, reads, result.Reads)
			}}
		}
		ours := []task{command(b.Hotkey, "tune")}
		if replay {
			ours = append(ours, command(cluster.Hotkey, "replay", "--rate", "0"))
		}
		b.timeBeside(task{"floor: counting its lines in a map", func() { require.GreaterOrEqual(b, countLines(b, path), reads) }}, ours...)
	}
	for i, kind := range traceKinds {
		for _, reads := range size(b, []int{30_000, 300_000}, []int{500}) {
			b.Within(func() { timeTrace(kind.name, kind.write(b, reads), reads, i == 0) })
		}
	}
	if b.traces != "" {
		for _, name := range []string{pagesTrace, ormTrace} {
			path := filepath.Join(b.traces, name)
			timeTrace(name, path, countLines(b, path), name == pagesTrace)
		}
	}
}

// countLines does what `sort | uniq -c` would, and returns the number of lines.
func countLines(b *bench, path string) (lines int) {
	file, err := os.Open(path)
	require.NoError(b, err)
	defer file.Close()
	var source io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		source, err = gzip.NewReader(file)
		require.NoError(b, err)
	}
	counts, scanner := map[string]int{}, bufio.NewScanner(source)
	for ; scanner.Scan(); lines++ {
		counts[scanner.Text()]++
	}
	require.NoError(b, scanner.Err())
	return lines
}
