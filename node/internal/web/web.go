// Package web is a node's HTTP side: the dashboard, the JSON calls behind it,
// probes, metrics and profiles.
package web

import (
	"embed"
	"fmt"
	"io/fs"
	"net/http"

	"google.golang.org/grpc"

	"github.com/hotkey/hotkey/node/internal/inflight"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

//go:embed static
var static embed.FS

// Config is what the handler is made from.
type Config struct {
	// API is only ever called through Interceptor, so that one guard covers
	// gRPC and HTTP.
	API         pb.HotKeyServiceServer
	Interceptor grpc.UnaryServerInterceptor
	// Gate bounds the memory of calls, together with those that come by gRPC.
	Gate inflight.Gate

	Ready func() bool
	// These check their own callers. Profiles may be nil.
	Metrics, Profiles http.Handler
	// Hosts are the names, with or without a port, that a request may call the
	// node by. IP addresses and localhost need no mention.
	Hosts []string
}

// Kind says what guards a route.
type Kind int

// The kinds of routes.
const (
	Probe      Kind = iota // open to all, under any host name
	Page                   // static files, which hold no data
	Call                   // behind Config.Interceptor
	Diagnostic             // guarded by its own handler
)

// Route is a method and a path that the handler serves.
type Route struct {
	Method, Path string
	Kind         Kind
	// RPC is the full name of the gRPC method whose permission a Call needs.
	// A Call's body is a JSON object, with an "app" if that method has one.
	RPC string

	handler http.Handler
}

// Routes lists every route, those of Config.Profiles included.
func Routes() []Route { return Config{Profiles: http.NotFoundHandler()}.routes() }

// New returns the handler of all the routes.
func New(config Config) http.Handler {
	mux := http.NewServeMux()
	knownHost := requireHost(config.Hosts)
	for _, route := range config.routes() {
		handler := route.handler
		if route.Kind != Probe {
			handler = knownHost(handler)
		}
		mux.Handle(route.Method+" "+route.Path, handler)
	}
	return withHeaders(http.NewCrossOriginProtection().Handler(mux))
}

func (c Config) routes() []Route {
	get := func(path string, kind Kind, handler http.Handler) Route {
		return Route{Method: http.MethodGet, Path: path, Kind: kind, handler: handler}
	}
	files, _ := fs.Sub(static, "static") // fails only for a malformed name
	routes := append(gateway{c.API, c.Interceptor, c.Gate}.routes(),
		get("/", Page, http.FileServerFS(files)),
		get("/healthz", Probe, probe(func() bool { return true })),
		get("/readyz", Probe, probe(c.Ready)),
		get("/metrics", Diagnostic, c.Metrics),
	)
	if c.Profiles != nil {
		routes = append(routes, get("/debug/pprof/", Diagnostic, c.Profiles))
	}
	return routes
}

func probe(ready func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "not admitted to the cluster", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
