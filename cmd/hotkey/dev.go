package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/demo"
	"github.com/hotkey/hotkey/node"
)

const (
	devNodes = 3
	devPort  = 7401
	// Gossip and HTTP lie this far above a node's gRPC port.
	gossipOffset, httpOffset = 100, 200

	devMemory       = 64 << 20
	devStartTimeout = time.Minute
)

type devCmd struct {
	Demo         bool          `help:"Also run a small shop, in which a flash sale breaks out."`
	Data         string        `env:"-" placeholder:"DIR" help:"Keep rules, pins and history here, for the next start. Default: keep nothing."`
	StopAfter    time.Duration `placeholder:"DURATION" help:"Stop after this long. Default: when interrupted."`
	BasePort     uint16        `default:"${dev_port}" help:"The first gRPC port. Gossip is 100 higher and HTTP 200. With 0, any free ports."`
	InitialRules initialRules  `placeholder:"FILE" help:"A rules file. Repeat it for more apps."`

	logFlags `set:"log_level=error"`
}

func (c *devCmd) Run(ctx context.Context, con console) (err error) {
	if highest := math.MaxUint16 - httpOffset - (devNodes - 1); int(c.BasePort) > highest {
		return fmt.Errorf("--base-port is at most %d, to leave room for the other ports", highest)
	}
	if c.StopAfter < 0 {
		return errors.New("--stop-after is negative")
	}
	rules, err := c.InitialRules.load()
	if err != nil {
		return err
	}
	if c.Demo && rules[demo.App] == nil {
		if rules[demo.App], err = demo.Rules(); err != nil {
			return err
		}
	}
	data := c.Data
	if data == "" {
		if data, err = os.MkdirTemp("", "hotkey-dev-"); err != nil {
			return err
		}
		defer os.RemoveAll(data)
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var nodes []*node.Node
	var seeds []string
	cluster := c.cluster()
	for i := range devNodes {
		name := fmt.Sprint("dev-", i+1)
		started, startErr := node.Start(node.Config{
			Name: name, Cluster: cluster, DataDir: filepath.Join(data, name),
			Listen: c.address(i), Gossip: c.address(gossipOffset + i), HTTP: c.address(httpOffset + i),
			Join: seeds, InitialRules: rules, Memory: devMemory, Logger: c.logger(con.err),
		})
		if startErr != nil {
			return fmt.Errorf("%w\nIf another cluster is running, stop it, or move this one with --base-port", startErr)
		}
		defer func() { err = errors.Join(err, started.Close()) }()
		go func() {
			<-started.Done()
			stop()
		}()
		nodes, seeds = append(nodes, started), append(seeds, started.GossipAddr())
	}
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), devStartTimeout)
	defer cancel()
	for _, started := range nodes {
		if err := started.WaitReady(starting, devNodes); err != nil {
			return err
		}
	}
	c.welcome(con, nodes)
	if c.StopAfter > 0 {
		defer time.AfterFunc(c.StopAfter, stop).Stop()
	}
	if !c.Demo {
		<-ctx.Done()
		return nil
	}
	return demo.Run(ctx, demo.Config{
		Client: client.Config{App: demo.App, Nodes: []string{nodes[0].Addr()}, Logger: c.logger(con.err)},
		Rules:  rules[demo.App],
		Out:    con.out, Color: isTerminal(con.out) && os.Getenv("NO_COLOR") == "",
	})
}

func (c *devCmd) address(offset int) string {
	if c.BasePort == 0 {
		return "127.0.0.1:0"
	}
	return fmt.Sprint("127.0.0.1:", int(c.BasePort)+offset)
}

func devAddresses() (addresses []string) {
	for i := range devNodes {
		addresses = append(addresses, (&devCmd{BasePort: devPort}).address(i))
	}
	return addresses
}

func (c *devCmd) welcome(con console, nodes []*node.Node) {
	rows := []string{"  NODE\tGRPC\tGOSSIP\tHTTP"}
	for i, n := range nodes {
		rows = append(rows, fmt.Sprintf("  dev-%d\t%s\t%s\t%s", i+1, n.Addr(), n.GossipAddr(), n.HTTPAddr()))
	}
	top := "hotkey top"
	if c.BasePort != devPort {
		top += " --nodes " + nodes[0].Addr()
	}
	keeps := "They keep nothing once you stop them with Ctrl-C."
	if c.Data != "" {
		keeps = "Ctrl-C stops them. They keep their data in " + c.Data + "."
	}
	fmt.Fprintf(con.out, `Three nodes are running. %s

%s
Dashboard: http://%s

Make a key hot through one node, and see it through the others:

  grpcurl -plaintext -d '{"app":"shop","accesses":[{"key":"product:42","count":1000}]}' %s hotkey.v1.HotKeyService/Report
  grpcurl -plaintext -d '{"app":"shop"}' %s hotkey.v1.HotKeyService/Watch
  %s

`, keeps, table(rows...), nodes[0].HTTPAddr(), nodes[0].Addr(), nodes[1].Addr(), top)
}

// cluster is the same at each start, or running clients and kept data would refuse
// it. With neither, on free ports, a name of its own keeps it apart from their last users.
func (c *devCmd) cluster() string {
	if c.BasePort != 0 || c.Data != "" {
		return node.DefaultCluster
	}
	return "dev-" + rand.Text()[:8]
}
