package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/rulesfile"
	"github.com/hotkey/hotkey/node"
)

type serveCmd struct {
	Name    string `default:"${node_name}" placeholder:"NAME" help:"The node's name, unique in its cluster. Default: the host name."`
	Cluster string `default:"${cluster}" help:"The cluster's name. Nodes of other clusters are refused."`
	Data    string `default:"hotkey-data" help:"The directory for the node's id, roster, rules, pins and history."`

	Listen          string `default:"127.0.0.1:7401" help:"The address for gRPC."`
	Gossip          string `default:"127.0.0.1:7501" help:"The address for gossip, TCP and UDP."`
	HTTP            string `default:"127.0.0.1:7601" help:"The address for HTTP."`
	Advertise       string `placeholder:"HOST:PORT" help:"The gRPC address that clients and peers dial. Default: --listen."`
	GossipAdvertise string `placeholder:"IP:PORT" help:"The gossip address that peers dial. Default: --gossip."`

	Join   []string `placeholder:"HOST:PORT" help:"The gossip addresses of other nodes. A name may resolve to many."`
	Expect int      `placeholder:"N" help:"How many new nodes may found a cluster. Default: 2, or 1 for a node that never had --join or a peer."`

	InitialRules initialRules `placeholder:"FILE" help:"A rules file for an app that has no rules yet. Repeat it for more apps."`
	Memory       byteSize     `default:"${memory}" help:"The size of the table that counts reads."`
	MaxHotKeys   int          `default:"${max_hot_keys}" help:"The most hot keys of one app."`

	HistorySize byteSize      `default:"${history_size}" help:"The most that stored episodes take on disk, for all apps together."`
	HistoryKeep time.Duration `default:"${history_keep}" help:"How long an episode is stored after its end."`
	NoHistory   bool          `help:"Store no episodes, so that their keys never reach this node's disk."`

	Security securityFlags `embed:"" group:"Security"`
	Insecure bool          `group:"Security" help:"Listen beyond loopback without a secret, TLS or an admin token. Those that are given still apply."`

	HTTPHost []string `placeholder:"NAME" help:"More names that browsers and scrapers may use for this node. IP addresses, localhost and the --advertise host always work."`
	Pprof    bool     `help:"Serve Go's profiles under /debug/pprof/."`

	logFlags `set:"log_level=info"`
}

func (c *serveCmd) Run(ctx context.Context, con console) error {
	if c.HistoryKeep == 0 { // which a node would take for the default
		return errors.New("--history-keep must be more than zero; --no-history stores nothing")
	}
	rules, err := c.InitialRules.load()
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		serving, stop := context.WithCancel(ctx)
		defer stop()
		go paceCollector(serving)
	}
	running, err := node.Start(node.Config{
		Name: c.Name, Cluster: c.Cluster, DataDir: c.Data,
		Listen: c.Listen, Gossip: c.Gossip, HTTP: c.HTTP,
		Advertise: c.Advertise, GossipAdvertise: c.GossipAdvertise,
		Security: node.Security(c.Security), Insecure: c.Insecure,
		Join: c.Join, Expect: c.Expect,
		InitialRules: rules, Memory: int64(c.Memory), MaxHotKeys: c.MaxHotKeys,
		HistorySize: int64(c.HistorySize), HistoryKeep: c.HistoryKeep, NoHistory: c.NoHistory,
		HTTPHosts: c.HTTPHost, Profiles: c.profiles(),
		Logger: c.logger(con.err),
	})
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-running.Done():
	}
	return running.Close()
}

func defaultNodeName() string {
	host, _ := os.Hostname()
	return nodeName(host)
}

// nodeName makes a valid name of a host name.
func nodeName(host string) string {
	name := strings.TrimLeft(regexp.MustCompile(`[^A-Za-z0-9._-]+`).ReplaceAllString(host, "-"), "._-")
	return fmt.Sprintf("%.128s", cmp.Or(name, "node"))
}

// initialRules are the paths of rules files.
type initialRules []string

func (paths initialRules) load() (map[string]*detector.Rules, error) {
	rules, sources := map[string]*detector.Rules{}, map[string]string{}
	for _, path := range paths {
		file, err := rulesfile.Load(path)
		if err != nil {
			return nil, fmt.Errorf("--initial-rules: %w", err)
		}
		if earlier, taken := sources[file.App]; taken {
			return nil, fmt.Errorf("--initial-rules: %s and %s are both for app %s; put its rules in one file", earlier, path, file.App)
		}
		rules[file.App], sources[file.App] = file.Rules, path
	}
	return rules, nil
}

type logFlags struct {
	LogFormat string     `enum:"text,json" default:"text" help:"text or json."`
	LogLevel  slog.Level `default:"${log_level}" help:"debug, info, warn or error."`
}

func (f logFlags) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// profiles leaves out the command line, as it may hold tokens.
func (c *serveCmd) profiles() http.Handler {
	if !c.Pprof {
		return nil
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
