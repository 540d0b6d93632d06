package redisproxy

import (
	"context"
	"net"
	"sync"

	"github.com/hotkey/hotkey/client/internal/front"
)

// engine is the front's part for one server. It is made when first needed, so
// that a server which no client uses gets no tracking connection.
type engine struct {
	front  *front.Front
	config front.ServerConfig

	mu     sync.Mutex
	server *front.Server
}

func newEngine(f *front.Front, config Config, addr string, rewrite func([]string, []byte) []byte) *engine {
	return &engine{front: f, config: front.ServerConfig{
		Addr: addr, Rewrite: rewrite,
		Dial: func(ctx context.Context) (net.Conn, error) { return config.dial(ctx, addr) },
		Credentials: func(context.Context) (string, string, error) {
			password, err := config.password()
			return config.Username, password, err
		},
	}}
}

// get starts afresh if the server has turned out to be of the other kind.
func (e *engine) get(sentinel bool) *front.Server {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.server != nil && e.config.Sentinel != sentinel {
		e.server.Close()
		e.server = nil
	}
	if e.server == nil {
		e.config.Sentinel = sentinel
		e.server = e.front.Server(e.config)
	}
	return e.server
}

func (e *engine) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.server != nil {
		e.server.Close()
	}
}
