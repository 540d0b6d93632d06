// Command service is a small HTTP service that embeds the SDK. Start a cluster
// with `hotkey dev`, and then two copies:
//
//	go run ./examples/service -listen 127.0.0.1:8081
//	go run ./examples/service -listen 127.0.0.1:8082
//
// Read a product often through one, and both cache it:
//
//	curl -s '127.0.0.1:8081/products/42?try=[1-1500]' > /dev/null
//	curl -s 127.0.0.1:8082/stats
//	curl -s -X PUT -d '{"name":"Kettle","cents":1999}' 127.0.0.1:8081/products/42
//	curl -s 127.0.0.1:8082/products/42
//
// For a secured cluster, add -token-file secrets/shop.token -tls-ca secrets/ca.pem.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hotkey/hotkey/client"
)

const prefix = "product:"

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	nodes := flag.String("nodes", "127.0.0.1:7401,127.0.0.1:7402,127.0.0.1:7403", "the gRPC addresses of some hotkey nodes")
	data := flag.String("data", filepath.Join(os.TempDir(), "hotkey-example-products"), "the directory that stands in for a database; copies must share it")
	config := client.Config{App: "shop"}
	flag.StringVar(&config.TokenFile, "token-file", "", "a file with the app's token, for a secured cluster")
	flag.StringVar(&config.TLSFiles.CA, "tls-ca", "", "the authority of the nodes' certificates")
	flag.StringVar(&config.TLSFiles.Cert, "tls-cert", "", "a client certificate, for mutual TLS")
	flag.StringVar(&config.TLSFiles.Key, "tls-key", "", "the key of -tls-cert")
	flag.Parse()
	config.Nodes = strings.Split(*nodes, ",")
	if err := run(*listen, config, database(*data)); err != nil {
		log.Fatal(err)
	}
}

func run(listen string, config client.Config, db database) (err error) {
	hotkey, err := client.New(config)
	if err != nil {
		return err
	}
	// Close sends the invalidations that are still owed, so it comes after the last request.
	defer func() { err = errors.Join(err, hotkey.Close()) }()
	handler, err := newHandler(hotkey, db)
	if err != nil {
		return err
	}

	server := &http.Server{Addr: listen, Handler: handler, ReadTimeout: 10 * time.Second}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	log.Printf("try http://%s/products/42", listen)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.Background())
	}
}

type service struct {
	db       database
	products *client.Cache[product]
}

func newHandler(hotkey *client.Client, db database) (http.Handler, error) {
	products, err := client.NewCache(hotkey, client.CacheConfig[product]{
		Prefix: prefix,
		Load: func(_ context.Context, key string) (product, error) {
			id, err := strconv.ParseUint(strings.TrimPrefix(key, prefix), 10, 64)
			if err != nil {
				return product{}, client.ErrNotFound // anyone can pin a key
			}
			return db.read(id)
		},
	})
	if err != nil {
		return nil, err
	}
	s := &service{db, products}
	mux := http.NewServeMux()
	mux.Handle("GET /products/{id}", withID(s.get))
	mux.Handle("PUT /products/{id}", withID(s.put))
	mux.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) { reply(w, products.Stats()) })
	return mux, nil
}

// key is made from the number and not from the path, so that /products/042 is
// no second copy that a write to /products/42 would miss.
func key(id uint64) string { return prefix + strconv.FormatUint(id, 10) }

func (s *service) get(w http.ResponseWriter, r *http.Request, id uint64) {
	switch p, err := s.products.Get(r.Context(), key(id)); {
	case errors.Is(err, client.ErrNotFound):
		http.NotFound(w, r)
	case err != nil:
		fail(w, err)
	default:
		reply(w, p)
	}
}

func (s *service) put(w http.ResponseWriter, r *http.Request, id uint64) {
	var p product
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10)).Decode(&p); err != nil {
		http.Error(w, "the body is not a product: "+err.Error(), http.StatusBadRequest)
		return
	}
	err := s.products.Update(r.Context(), key(id), func(context.Context) error { return s.db.write(id, p) })
	if _, unwritten := errors.AsType[*client.WriteError](err); unwritten {
		fail(w, err)
		return
	}
	if err != nil {
		log.Print(err) // the write stands, and the SDK keeps trying to tell the other copies
	}
	reply(w, p)
}

func withID(handle func(http.ResponseWriter, *http.Request, uint64)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id, err := strconv.ParseUint(r.PathValue("id"), 10, 64)
		if err != nil {
			http.Error(w, "a product's id is a number", http.StatusBadRequest)
			return
		}
		handle(w, r, id)
	}
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

func fail(w http.ResponseWriter, err error) {
	log.Print(err)
	http.Error(w, "the database failed", http.StatusInternalServerError)
}
