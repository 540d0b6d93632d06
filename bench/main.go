// Bench measures hotkey and its peers in one run, and prints Markdown tables.
// It needs Linux and redis-server. Run it with `make bench`.
//
// Nodes and Redis servers are processes of their own; all their clients live in
// this one. A missed target is a result. A failed check is an error: a row has
// then dropped counts, or has not done the work that it timed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/hotkey/hotkey/bench/internal/peer"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
)

type options struct {
	binary, only, traces, profileDir string
	rounds                           int
	quick                            bool
	soak, replay                     time.Duration
}

func main() {
	peer.ServeIfBare()
	var o options
	flag.StringVar(&o.binary, "hotkey", "bin/hotkey", "the hotkey `program` to run as nodes")
	flag.StringVar(&o.only, "only", "", "run these `rows`, with commas between: "+rowNames()+"; fleet and soak run only when named")
	flag.IntVar(&o.rounds, "rounds", 5, "how many turns each side of a row takes")
	flag.BoolVar(&o.quick, "quick", false, "use tiny sizes, which show only that the rows work")
	flag.StringVar(&o.traces, "traces", "", "the `directory` with "+pagesTrace+" and "+ormTrace)
	flag.StringVar(&o.profileDir, "cpuprofile", "", "profile our side into this `directory`; read with: go tool pprof DIR/ROW.node.* (or ROW.client.*)")
	flag.DurationVar(&o.soak, "soak", 10*time.Minute, "the length of the soak")
	flag.DurationVar(&o.replay, "replay", 30*time.Second, "the least time that each side takes over a workload")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, flag.Args(), os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, args []string, out, progress io.Writer) error {
	chosen, err := chooseRows(o.only)
	switch {
	case err != nil:
		return err
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q; -only chooses rows", args[0])
	case o.rounds < 1 || o.soak <= 0 || o.replay <= 0:
		return errors.New("-rounds, -soak and -replay must be positive")
	case runtime.GOOS != "linux":
		return errors.New("the figures come from /proc, which needs Linux")
	}
	machine, err := describeMachine()
	if err != nil {
		return err
	}
	var results report.Report
	var failed []string
	for _, row := range chosen {
		if ctx.Err() != nil {
			break
		}
		start := time.Now()
		switch err := row.run(ctx, o, &results); {
		case errors.Is(err, rig.ErrSkipped):
			results.Notef("`%s` was %v.", row.name, err)
		case err != nil:
			results.Notef("`%s` **failed**.", row.name)
			failed = append(failed, row.name)
			fmt.Fprintf(progress, "%s failed: %v\n", row.name, err)
		}
		fmt.Fprintf(progress, "%s took %.0f s\n", row.name, time.Since(start).Seconds())
	}
	if o.quick {
		results.Notef("**These are tiny sizes, so the figures mean nothing.**")
	}
	if o.profileDir != "" {
		results.Notef("**Our side ran under the profiler, and the peers did not.**")
	}
	fmt.Fprintf(out, "%s. Medians of %d interleaved rounds; percentiles are over all rounds' samples.\n%s", machine, o.rounds, results.Markdown())
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return context.Cause(ctx)
}
