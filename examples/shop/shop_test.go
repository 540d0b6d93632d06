package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/rulesfile"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/node/nodetest"
)

func start(t *testing.T, config config) *shop {
	s, err := openShop(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.close()) })
	require.NoError(t, s.hotkey.WaitReady(t.Context()))
	return s
}

func newDB(t *testing.T) string { return filepath.Join(t.TempDir(), "a shop?.db") }

// call makes a request such as "GET /stats", from the nth address.
func (s *shop) call(nth int, request, body string) (status int, reply string) {
	method, target, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	r.RemoteAddr = fmt.Sprintf("192.0.2.%d:1234", nth)
	s.routes().ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func (s *shop) expect(t *testing.T, request, body string, status int, part string) {
	t.Helper()
	gotStatus, reply := s.call(0, request, body)
	require.Equal(t, status, gotStatus, reply)
	require.Contains(t, reply, part)
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, time.Millisecond, what)
}

func TestOneShop(t *testing.T) {
	s := start(t, config{db: newDB(t)})
	requireWritesShow(t, s, s)
	requireMadeUpIDsAreFiltered(t, s)
}

func TestTwoShops(t *testing.T) {
	config := config{db: newDB(t), nodes: nodetest.Start(t, 1, nodetest.Rules("shop", standaloneRules...)).Addrs()}
	requireWritesShow(t, start(t, config), start(t, config))
}

func TestTwoShopsWithRedis(t *testing.T) {
	config := config{
		db: newDB(t), redis: "redis://" + redistest.Start(t).Addr(),
		nodes: nodetest.Start(t, 1, nodetest.Rules("shop", standaloneRules...)).Addrs(),
	}
	writer, reader := start(t, config), start(t, config)
	requireMadeUpIDsAreFiltered(t, reader)
	requireWritesShow(t, writer, reader)
}

func requireWritesShow(t *testing.T, writer, reader *shop) {
	eventually(t, "the product is served from memory", func() bool {
		reader.call(0, "GET /products/42", "")
		return reader.products.Stats().Hits > 0
	})
	writer.expect(t, "PUT /products/042", `{"name":"Teapot","cents":999}`, http.StatusOK, "")
	reader.expect(t, "GET /products/42", "", http.StatusOK, `"cents":999`)
	writer.expect(t, "POST /products/42/orders", "", http.StatusOK, `"charged":999`)
	reader.expect(t, "GET /products/42/stock", "", http.StatusOK, `"stock":99`)

	reader.expect(t, "GET /products/5000", "", http.StatusNotFound, "")
	writer.expect(t, "PUT /products/5000", `{"name":"Kettle","cents":2500}`, http.StatusOK, "")
	_, basket := reader.call(0, "GET /products?id=5000&id=1&id=7777", "")
	require.JSONEq(t, `{
		"product:1": {"id": 1, "name": "Teapot no. 1", "cents": 1999},
		"product:5000": {"id": 5000, "name": "Kettle", "cents": 2500}
	}`, basket)
}

func requireMadeUpIDsAreFiltered(t *testing.T, s *shop) {
	id := 1_000_000
	eventually(t, "a made-up id causes no query", func() bool {
		id++
		loads := s.products.Stats().Loads
		status, _ := s.call(0, fmt.Sprint("GET /products/", id), "")
		return status == http.StatusNotFound && s.products.Stats().Loads == loads
	})
}

func TestARushSellsExactlyTheStock(t *testing.T) {
	requireARushSellsTheStock(t, start(t, config{db: newDB(t)}))
}

func requireARushSellsTheStock(t *testing.T, s *shop) {
	s.expect(t, "PUT /products/42", `{"name":"Teapot","cents":999,"stock":10}`, http.StatusOK, "")
	var mu sync.Mutex
	var buyers sync.WaitGroup
	statuses := map[int]int{}
	for buyer := range 100 {
		buyers.Go(func() {
			status, _ := s.call(buyer, "POST /products/42/orders", "")
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	buyers.Wait()
	require.Equal(t, map[int]int{http.StatusOK: 10, http.StatusConflict: 90}, statuses)
}

func TestOneBuyerCannotEmptyTheShelf(t *testing.T) {
	s := start(t, config{db: newDB(t)})
	for status := http.StatusOK; status != http.StatusTooManyRequests; {
		require.Equal(t, http.StatusOK, status)
		status, _ = s.call(1, "POST /products/42/orders", "")
	}
	s.expect(t, "POST /products/42/orders", "", http.StatusOK, "")
}

func TestTheRulesFileMatchesTheStandaloneRules(t *testing.T) {
	file, err := rulesfile.Load("rules.yaml")
	require.NoError(t, err)
	rules, err := detector.Compile(standaloneRules)
	require.NoError(t, err)
	require.Equal(t, rules.List(), file.Rules.List())
}

func TestBadRequests(t *testing.T) {
	s := start(t, config{db: newDB(t)})
	s.expect(t, "GET /products/teapot", "", http.StatusBadRequest, "whole number")
	s.expect(t, "GET /products?"+strings.Repeat("id=1&", maxBasket+1), "", http.StatusBadRequest, "more than 100")
	s.expect(t, "PUT /products/42", `{"name":"Teapot"}`, http.StatusBadRequest, "price")
	s.expect(t, "PUT /products/42", `{"name":"Teapot","cents":1,"stock":-1}`, http.StatusBadRequest, "JSON")
	s.expect(t, "GET /products/42", "", http.StatusOK, `"cents":1999`)
}
