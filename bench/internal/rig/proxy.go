package rig

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
)

// StartProxy starts `hotkey proxy`, which may cache the benchmarks' keys. If Redis has TLS, so have both its sides.
func (c *Cluster) StartProxy(redis *Redis) (process Process, address string) {
	address = freeport.Address(c.rig)
	args := []string{"proxy", "--app", App, "--nodes", c.Nodes[0].GRPC, "--listen", address, "--cache", keys.Prefix}
	if redis.TLS == nil {
		args = append(args, "--redis", "redis://"+redis.Addr)
	} else {
		file := func(name string) string { return filepath.Join(redis.certificates, name) }
		args = append(args, "--redis", "rediss://"+redis.Addr, "--redis-tls-ca", file(trial.CA), "--listen-tls-cert", file(trial.NodeCert), "--listen-tls-key", file(trial.NodeKey))
	}
	process, _ = c.rig.Start(exec.Command(c.rig.config.Binary, args...), "proxy is listening")
	return process, address
}

// Readers are connections that send GET as cheaply as they can, and check every reply.
type Readers struct {
	rig   *Rig
	conns []net.Conn
	reply []byte
}

// DialReaders opens connections to a server or a proxy, at which all keys have one value. secure may be nil.
func (r *Rig) DialReaders(address string, secure *tls.Config, count int, value string) *Readers {
	readers := &Readers{rig: r, reply: resp.Value{Kind: resp.Bulk, Text: value}.Append(nil)}
	for range count {
		conn, err := net.Dial("tcp", address)
		require.NoError(r, err)
		r.Cleanup(func() { _ = conn.Close() })
		if secure != nil {
			conn = tls.Client(conn, secure)
		}
		readers.conns = append(readers.conns, conn)
	}
	return readers
}

// Get has each connection send so many pipelines of that depth, one after another,
// and returns the number of commands. id chooses the key of the nth.
func (r *Readers) Get(pipelines, depth int, id func(n int) int) (commands int) {
	want, header := bytes.Repeat(r.reply, depth), fmt.Sprintf("*2\r\n$3\r\nGET\r\n$%d\r\n", keys.Len)
	var all errgroup.Group
	for i, conn := range r.conns {
		all.Go(func() error {
			_ = conn.SetDeadline(time.Now().Add(patience))
			var request []byte
			got := make([]byte, len(want))
			for n := i * pipelines * depth; n < (i+1)*pipelines*depth; n += depth {
				request = request[:0]
				for j := range depth {
					request = append(keys.Append(append(request, header...), id(n+j)), "\r\n"...)
				}
				if _, err := conn.Write(request); err != nil {
					return err
				}
				if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, want) {
					return fmt.Errorf("got %.80q: %w", got, err)
				}
			}
			return nil
		})
	}
	require.NoError(r.rig, all.Wait())
	return len(r.conns) * pipelines * depth
}
