package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/follow"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/follow/postgres"
	"github.com/hotkey/hotkey/internal/show"
)

type followCmd struct {
	Postgres        string        `group:"Database" required:"" placeholder:"URL" help:"The primary server, as postgres://USER@HOST/DATABASE. Give the password in PGPASSWORD or ~/.pgpass, or the whole URL in the variable."`
	Map             []string      `group:"Database" required:"" sep:"none" placeholder:"TABLE=KEY" help:"The key of a table's rows, as products=product:{id}, or a prefix, as products=list:{category}:*. Repeat it for more."`
	Publication     string        `group:"Database" default:"hotkey" help:"The publication that has the tables."`
	MaxWAL          byteSize      `group:"Database" name:"max-wal" placeholder:"SIZE" help:"The most WAL that the server keeps for this follower. Default: its max_wal_size."`
	PostgresTimeout time.Duration `group:"Database" default:"15s" help:"How long the follower and the server each wait for the other."`

	Nodes []string `default:"${dev_nodes}" placeholder:"HOST:PORT" help:"The gRPC addresses of some nodes. Default: those of 'hotkey dev'."`
	App   string   `placeholder:"NAME" help:"The app. Default: the only one that the cluster knows."`
	HTTP  string   `placeholder:"HOST:PORT" help:"The address for /metrics, /healthz and /readyz. Default: none."`

	Credentials credentialFlags `embed:"" group:"Security"`

	logFlags `set:"log_level=info"`
}

func (*followCmd) Help() string {
	return "It checks the database first, and prints the SQL that would mend what is amiss. It changes no table."
}

func (c *followCmd) Run(ctx context.Context, con console) error {
	logger := c.logger(con.err)
	config, err := c.sourceConfig(logger)
	if err != nil {
		return err
	}
	source, err := postgres.Open(ctx, config)
	if err != nil {
		return fmt.Errorf("--postgres: %w", err)
	}
	sdk, err := c.link(ctx, logger)
	if err != nil {
		return err
	}
	defer sdk.Close() // what it could not send is covered by the next follower's first sweep
	cluster, err := follow.NewCluster(sdk, config.Maps, logger)
	if err != nil {
		return err
	}
	follower := follow.New(source, cluster, logger)
	stopHTTP, err := probes{metrics: []prometheus.Collector{follower.Metrics()}, ready: follower.Ready, notReady: "not up to date"}.serve(c.HTTP, logger)
	if err != nil {
		return err
	}
	defer stopHTTP()
	follower.Run(ctx)
	return nil
}

func (c *followCmd) sourceConfig(logger *slog.Logger) (postgres.Config, error) {
	config := postgres.Config{URL: c.Postgres, Publication: c.Publication, MaxWAL: int64(c.MaxWAL), Timeout: c.PostgresTimeout, Logger: logger}
	// The variable has one map on each line.
	for text := range strings.Lines(strings.Join(c.Map, "\n")) {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		m, err := follow.ParseMap(text)
		if err != nil {
			return config, fmt.Errorf("--map %s: %w", show.Key(text), err)
		}
		config.Maps = append(config.Maps, m)
	}
	switch {
	case len(config.Maps) == 0:
		return config, errors.New("--map is empty")
	case c.Postgres == "":
		return config, errors.New("--postgres is empty")
	case c.Publication == "":
		return config, errors.New("--publication is empty")
	case c.MaxWAL != 0 && c.MaxWAL < postgres.MinWAL:
		return config, fmt.Errorf("--max-wal must be at least %v", byteSize(postgres.MinWAL))
	case c.PostgresTimeout < postgres.MinTimeout || c.PostgresTimeout > postgres.MaxTimeout:
		return config, fmt.Errorf("--postgres-timeout must be from %v to %v", duration(postgres.MinTimeout), duration(postgres.MaxTimeout))
	}
	if postgres.MayHoldPassword(c.Postgres) && slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasSuffix(arg, c.Postgres) }) {
		logger.Warn("other users can see the password in --postgres; give it in PGPASSWORD or ~/.pgpass, or the URL in HOTKEY_POSTGRES")
	}
	return config, nil
}

// link returns a client of the app. If --app names that, the cluster may be down for now.
func (c *followCmd) link(ctx context.Context, logger *slog.Logger) (*client.Client, error) {
	flags := &clusterFlags{Nodes: c.Nodes, App: c.App, Credentials: c.Credentials}
	config, err := flags.clientConfig(c.App)
	if err != nil {
		return nil, err
	}
	switch api, app, err := flags.connectToApp(ctx); {
	case err == nil:
		defer api.Close()
		if unknown, ok := errors.AsType[unknownAppError](checkApp(ctx, api, app)); ok {
			logger.Warn("so far " + unknown.Error())
		}
		config.App = app
	case c.App == "":
		return nil, err
	default:
		logger.Warn("starting without the cluster", "error", err)
	}
	host, _ := os.Hostname()
	config.Name, config.Logger = fmt.Sprintf("follow-%.150s-%d", host, os.Getpid()), logger
	return client.New(config)
}
