package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/nodetest"
)

func TestTwoCopiesShareHotKeysAndWrites(t *testing.T) {
	cluster := nodetest.Start(t, 1, nodetest.Rules("shop", detector.Rule{Threshold: 10, Window: time.Hour}))
	db := database(t.TempDir())
	start := func() (*client.Client, http.Handler) {
		c, err := client.New(client.Config{App: "shop", Nodes: cluster.Addrs()})
		require.NoError(t, err)
		t.Cleanup(func() { _ = c.Close() })
		handler, err := newHandler(c, db)
		require.NoError(t, err)
		require.NoError(t, c.WaitReady(t.Context()))
		return c, handler
	}
	call := func(handler http.Handler, method, path, body string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(body)))
		return w
	}
	_, first := start()
	secondClient, second := start()

	for range 10 {
		require.Contains(t, call(first, "GET", "/products/42", "").Body.String(), "Product 42")
	}
	require.Eventually(t, func() bool { return secondClient.Stats().Cached == 1 }, time.Minute, 5*time.Millisecond)

	const kettle = `{"name":"Kettle","cents":1999}`
	require.Equal(t, http.StatusOK, call(first, "PUT", "/products/042", kettle).Code)
	require.JSONEq(t, kettle, call(second, "GET", "/products/42", "").Body.String())

	require.Equal(t, http.StatusNotFound, call(first, "GET", "/products/5000", "").Code)
	require.Equal(t, http.StatusBadRequest, call(first, "GET", "/products/kettle", "").Code)
	require.Equal(t, http.StatusBadRequest, call(first, "PUT", "/products/42", "{").Code)
}
