// Command shop is a flash-sale shop that shows the SDK around a SQL database.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

func main() {
	var config config
	listen := flag.String("listen", "127.0.0.1:8000", "the address to serve HTTP on")
	flag.StringVar(&config.db, "db", "shop.db", "an SQLite file or a postgres:// URL; an empty database gets 1,000 products")
	flag.StringVar(&config.redis, "redis", "", "a Redis URL, such as redis://127.0.0.1:6379 (default: no Redis)")
	flag.DurationVar(&config.ttl, "ttl", 30*time.Second, "how long a product stays in memory; with a follower it can be hours")
	flag.Func("nodes", "hotkey nodes, as HOST:PORT,... (default: standalone)", func(nodes string) error {
		config.nodes = strings.Split(nodes, ",")
		return nil
	})
	flag.Parse()
	if err := run(*listen, config); err != nil {
		log.Fatal(err)
	}
}

func run(address string, config config) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	shop, err := openShop(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shop.close()) }()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("the shop is at http://%s/products/42", listener.Addr())

	server := &http.Server{Handler: shop.routes(), ReadTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// Writes finish, and so invalidate, before the client closes.
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	return server.Shutdown(ctx)
}
