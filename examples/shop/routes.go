package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/httplimit"
)

const maxBodyBytes, maxBasket = 4096, 100

var errBadRequest = errors.New("bad request")

func (s *shop) routes() http.Handler {
	limited := httplimit.Middleware(s.hotkey, httplimit.ByAddress())
	mux := http.NewServeMux()
	mux.Handle("GET /products", answer(s.basket))
	mux.Handle("GET /products/{id}", answer(s.find))
	mux.Handle("PUT /products/{id}", answer(s.save))
	mux.Handle("GET /products/{id}/stock", answer(s.stock))
	mux.Handle("POST /products/{id}/orders", limited(answer(s.order)))
	mux.Handle("GET /stats", answer(func(*http.Request) (client.Stats, error) { return s.products.Stats(), nil }))
	return mux
}

func (s *shop) find(r *http.Request) (product, error) {
	id, err := parseID(r.PathValue("id"))
	if err != nil {
		return product{}, err
	}
	return s.products.Get(r.Context(), productKey(id))
}

func (s *shop) basket(r *http.Request) (map[string]product, error) {
	var keys []string
	for _, text := range r.URL.Query()["id"] {
		id, err := parseID(text)
		if err != nil {
			return nil, err
		}
		keys = append(keys, productKey(id))
	}
	if len(keys) > maxBasket {
		return nil, fmt.Errorf("%w: more than %d ids", errBadRequest, maxBasket)
	}
	return s.products.GetMany(r.Context(), keys)
}

func (s *shop) save(r *http.Request) (p product, err error) {
	var body struct {
		Name  string
		Cents int64
		Stock *uint32
	}
	if err := json.NewDecoder(io.LimitReader(r.Body, maxBodyBytes)).Decode(&body); err != nil {
		return p, fmt.Errorf("%w: the body is not a product in up to %d bytes of JSON: %w", errBadRequest, maxBodyBytes, err)
	}
	if p.Name, p.Cents = body.Name, body.Cents; p.Name == "" || p.Cents <= 0 {
		return p, fmt.Errorf("%w: a product needs a name and a price in cents", errBadRequest)
	}
	if p.ID, err = parseID(r.PathValue("id")); err != nil {
		return p, err
	}
	// Update drops every cached copy, and tells the Bloom filter about a new product.
	err = s.products.Update(r.Context(), productKey(p.ID), func(ctx context.Context) error { return s.store.save(ctx, p, body.Stock) })
	if _, failed := errors.AsType[*client.WriteError](err); err != nil && !failed {
		log.Printf("saved, and the SDK keeps trying to tell the other shops: %v", err)
		return p, nil
	}
	return p, err
}

// stock and order ask the cache first, which keeps made-up ids from the database.
func (s *shop) stock(r *http.Request) (map[string]int64, error) {
	p, err := s.find(r)
	if err != nil {
		return nil, err
	}
	stock, err := s.store.stock(r.Context(), p.ID)
	return map[string]int64{"stock": stock}, err
}

func (s *shop) order(r *http.Request) (map[string]int64, error) {
	p, err := s.find(r)
	if err != nil {
		return nil, err
	}
	cents, err := s.store.sell(r.Context(), p.ID)
	return map[string]int64{"charged": cents}, err
}

// parseID lets each product have one key. Otherwise "042" would be cached apart
// from "42", and miss its invalidations.
func parseID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: an id is a whole number", errBadRequest)
	}
	return id, nil
}

func answer[Reply any](handle func(*http.Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch reply, err := handle(r); {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply) // fails only if the caller has gone
		case errors.Is(err, errBadRequest):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, client.ErrNotFound):
			http.Error(w, "no such product", http.StatusNotFound)
		case errors.Is(err, errSoldOut):
			http.Error(w, err.Error(), http.StatusConflict)
		default:
			log.Printf("%s: %v", r.Pattern, err)
			http.Error(w, "try again later", http.StatusServiceUnavailable)
		}
	}
}
