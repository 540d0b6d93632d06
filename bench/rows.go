package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/detector"
)

type row struct {
	name    string
	measure func(*bench)
}

var rows = slices.Concat(countingRows, loadRows, linkRows, writeRows, toolRows, longRows)

var writeRows = []row{
	{"invalidate", invalidateRow},
	{"invalidate-crowd", invalidateCrowdRow},
	{"follow", followRow},
}

var longRows = []row{
	{"accuracy", accuracyRow},
	{"flood", floodRow},
	{"fleet", fleetRow},
	{"soak", soakRow},
}

const (
	clusterSize = 3
	fleetSize   = 8
	// longWindow keeps every count of a run live, so that a row can check them exactly.
	longWindow = time.Hour
	// noAllocations leaves room for the work that a client does by the clock, and not by the read.
	noAllocations = 0.01
)

var longRule = []detector.Rule{{Window: longWindow}}

func rowNames() string {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	return strings.Join(names, ", ")
}

func chooseRows(only string) (chosen []row, err error) {
	if only == "" {
		return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.name == "fleet" || r.name == "soak" }), nil
	}
	for name := range strings.SplitSeq(only, ",") {
		i := slices.IndexFunc(rows, func(r row) bool { return r.name == strings.TrimSpace(name) })
		if i < 0 {
			return nil, fmt.Errorf("-only: there is no row %q; there are %s", name, rowNames())
		}
		chosen = append(chosen, rows[i])
	}
	return chosen, nil
}

// bench is what a row works with. A row makes its checks first, and reports last.
type bench struct {
	*rig.Rig
	*report.Report
	options
}

func (r row) run(ctx context.Context, o options, results *report.Report) error {
	defer debug.FreeOSMemory() // or the next row would pay for it
	return rig.Run(ctx, rig.Config{Name: r.name, Binary: o.binary, ProfileDir: o.profileDir}, func(own *rig.Rig) {
		r.measure(&bench{own, results, o})
	})
}

// size chooses between the real size of something and that for -quick.
func size[T any](b *bench, full, quick T) T {
	if b.quick {
		return quick
	}
	return full
}

// interleave gives each side a turn in every round, with another going first each time.
// What a side starts in its turn ends with it.
func (b *bench) interleave(sides ...func(round int)) {
	for round := range b.rounds {
		for i := range sides {
			require.NoError(b, b.Context().Err())
			runtime.GC() // nobody collects another's garbage
			b.Within(func() { sides[(round+i)%len(sides)](round) })
		}
	}
}

// modelInput reports a cost from which a cluster can be sized.
func (b *bench) modelInput(what string, cost float64, unit string) {
	b.Also(report.Table{
		Title:  "Unit costs",
		Method: "What a model of a larger cluster needs. CPU time includes the kernel's, on loopback and without TLS.",
		Header: []string{"What", "Cost"},
		Rows:   [][]string{{what, report.Figure(cost, unit)}},
	})
}
