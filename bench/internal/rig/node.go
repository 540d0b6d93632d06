package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// FreePort is the address that every server here binds.
const FreePort = "127.0.0.1:0"

// Node is a `hotkey serve` process.
type Node struct {
	Process
	GRPC, Gossip, HTTP string
	API                pb.HotKeyServiceClient
}

func (r *Rig) startNode(name string, flags []string) *Node {
	data := r.TempDir()
	if r.InitialData != "" {
		require.NoError(r, os.CopyFS(data, os.DirFS(r.InitialData)))
	}
	args := append([]string{
		"serve", "--name", name, "--data", data, "--log-format", "json",
		"--listen", FreePort, "--gossip", FreePort, "--http", FreePort,
	}, flags...)
	if r.config.ProfileDir != "" {
		args = append(args, "--pprof")
	}
	process, started := r.Start(exec.Command(r.config.Binary, args...), `"msg":"started"`)
	n := &Node{Process: process}
	require.NoError(r, json.Unmarshal([]byte(started), n))
	n.API = pb.NewHotKeyServiceClient(r.Dial(n.GRPC))
	r.nodes = append(r.nodes, n)
	r.Cleanup(func() { r.nodes = slices.DeleteFunc(r.nodes, func(other *Node) bool { return other == n }) })
	return n
}

// Dial returns a gRPC connection.
func (r *Rig) Dial(address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(r, err)
	r.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Metric returns the value of a metric that has no labels.
func (n *Node) Metric(name string) int {
	page, err := n.fetch("/metrics")
	require.NoError(n.rig, err)
	_, rest, found := strings.Cut(string(page), "\n"+name+" ")
	require.True(n.rig, found, "the node has no metric %s", name)
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(n.rig, err)
	return int(value)
}

func (n *Node) fetch(path string) ([]byte, error) {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + n.HTTP + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}
