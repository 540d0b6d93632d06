// Command hotkey runs and operates a hot-key detection cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"strconv"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node"
)

type commands struct {
	Dev     devCmd     `cmd:"" group:"Run" help:"Run three nodes on this machine."`
	Serve   serveCmd   `cmd:"" group:"Run" help:"Run one node."`
	Proxy   proxyCmd   `cmd:"" group:"Run" help:"Stand in front of a Redis, count its reads, and serve the hot ones from memory."`
	Follow  followCmd  `cmd:"" group:"Run" help:"Invalidate the keys of rows as they change in PostgreSQL."`
	Secrets secretsCmd `cmd:"" group:"Run" help:"Make the secrets and certificates for a secured cluster."`

	Top     topCmd     `cmd:"" group:"Look" help:"List the hot keys: live on a terminal, once in a pipe."`
	Watch   watchCmd   `cmd:"" group:"Look" help:"Print the hot keys, and then each change."`
	History historyCmd `cmd:"" group:"Look" help:"List the periods in which keys were hot or heavy, or one key's in detail."`
	Explain explainCmd `cmd:"" group:"Look" help:"Say why a key is or is not hot."`
	Members membersCmd `cmd:"" group:"Look" help:"List the nodes."`

	Invalidate invalidateCmd `cmd:"" group:"Change" help:"Drop keys from every client's local cache and tiers."`
	Pin        pinCmd        `cmd:"" group:"Change" help:"Keep keys hot whatever their counts, or list the pins."`
	Unpin      unpinCmd      `cmd:"" group:"Change" help:"Remove pins."`
	Rules      rulesCmd      `cmd:"" group:"Change" help:"Get or apply an app's rules."`
	Forget     forgetCmd     `cmd:"" group:"Change" help:"Declare a missing node gone for good."`

	Replay replayCmd `cmd:"" group:"Try a trace" help:"Deal a trace's reads to real clients, and report what their caches saved."`
	Tune   tuneCmd   `cmd:"" group:"Try a trace" help:"Try rules on a trace, with no cluster, and print the best as a rules file."`

	Version versionCmd `cmd:"" group:"About" help:"Print the version."`
}

// Exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], console{out: os.Stdout, err: os.Stderr}))
}

// run runs one command line, and returns its exit code.
func run(ctx context.Context, args []string, con console) int {
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(1, len(args)):], "--help")
	}
	dropEmptyVariables()
	command, err := newParser(con.out, con.err).Parse(args)
	if err != nil {
		fmt.Fprintf(con.err, "hotkey: %v\nRun 'hotkey --help' for usage.\n", err)
		return exitUsage
	}
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(con); err != nil {
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		con.note("hotkey: %s", strings.TrimPrefix(err.Error(), "hotkey: ")) // the SDK's errors have the prefix
		return exitFailed
	}
	return 0
}

// dropEmptyVariables makes an empty variable, as Compose files and templates
// leave them, mean the same as none.
func dropEmptyVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, "HOTKEY_") {
			_ = os.Unsetenv(name)
		}
	}
}

func newParser(out, err io.Writer) *kong.Kong {
	return kong.Must(&commands{},
		kong.Name("hotkey"),
		kong.Description("Finds the keys that a whole fleet reads most, and tells every client to cache them."),
		kong.Writers(out, err),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.DefaultEnvars("HOTKEY"),
		kong.KindMapper(reflect.String, kong.MapperFunc(decodeVerbatim)),
		kong.Vars{
			"dev_port":     strconv.Itoa(devPort),
			"dev_nodes":    strings.Join(devAddresses(), ","),
			"node_name":    defaultNodeName(),
			"cluster":      node.DefaultCluster,
			"history_size": byteSize(node.DefaultHistorySize).String(),
			"history_keep": node.DefaultHistoryKeep.String(),
			"memory":       byteSize(node.DefaultMemory).String(),
			"max_hot_keys": strconv.Itoa(detector.DefaultMaxHot),
		},
	)
}

// decodeVerbatim keeps every byte of an argument. Kong's own decoder passes
// strings through JSON, which would turn a key that is not UTF-8 into another key.
func decodeVerbatim(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(token.String())
	}
	return err
}
