package redisproxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/hotkey/hotkey/client/internal/socket"
	"github.com/hotkey/hotkey/internal/resp"
)

// redisTimeout bounds a dial, and each of the proxy's own questions.
const redisTimeout = 3 * time.Second

// dial opens a connection to a server, and sends nothing on it.
func (c Config) dial(ctx context.Context, address string) (net.Conn, error) {
	network, address := splitNetwork(address)
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil || !c.hasRedisTLS() {
		return conn, err
	}
	config, err := c.redisTLS()
	if err == nil {
		host, _, _ := net.SplitHostPort(address)
		config.ServerName = cmp.Or(config.ServerName, host, address)
		secure := tls.Client(socket.BeneathTLS(conn), config)
		if err = secure.HandshakeContext(ctx); err == nil {
			return secure, nil
		}
	}
	conn.Close()
	return nil, err
}

// ask sends commands, and returns their replies. Nothing else may be in flight.
func ask(conn net.Conn, commands ...[]string) (replies []resp.Value, err error) {
	_ = conn.SetDeadline(time.Now().Add(redisTimeout))
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	var request []byte
	for _, command := range commands {
		request = resp.AppendCommand(request, command...)
	}
	if _, err := conn.Write(request); err != nil {
		return nil, unreachable(err)
	}
	for in := resp.NewReader(conn); len(replies) < len(commands); {
		reply, err := in.Read()
		if err != nil {
			return nil, unreachable(err)
		}
		// These answer the connection, and not a command.
		if isError(reply, "DENIED") || isError(reply, "ERR max number of clients") {
			return nil, refusal{error: errors.New(strings.TrimPrefix(reply.Text, "ERR "))}
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

func isError(reply resp.Value, prefix string) bool {
	return reply.Err() != nil && strings.HasPrefix(reply.Text, prefix)
}
