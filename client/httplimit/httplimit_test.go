package httplimit_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/httplimit"
	"github.com/hotkey/hotkey/detector"
)

func ExampleMiddleware() {
	c, err := client.New(client.Config{App: "shop", Standalone: true, Rules: []client.Rule{
		{Prefix: "addr:", Threshold: 1, Limit: detector.Limit{Count: 2, Per: time.Hour, Burst: 2}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })
	handler := httplimit.Middleware(c, httplimit.ByAddress())(hello)
	for range 3 {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest("GET", "/", nil))
		fmt.Print(response.Code, " ", response.Body)
	}
	// Output:
	// 200 hello
	// 200 hello
	// 429 Too Many Requests
}

func TestMiddleware(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, err := client.New(client.Config{App: "shop", Standalone: true, Rules: []client.Rule{
			{Threshold: 1, Limit: detector.Limit{Count: 2, Per: 5 * time.Second}},
		}})
		require.NoError(t, err)
		defer c.Close()
		served := 0
		limit := httplimit.Middleware(c, func(r *http.Request) string { return r.URL.RawQuery })
		handler := limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served++ }))
		get := func(key string) *httptest.ResponseRecorder {
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, httptest.NewRequest("GET", "/?"+key, nil))
			return response
		}

		for _, key := range []string{"short", strings.Repeat("long", client.MaxKeyLen)} {
			require.Equal(t, http.StatusOK, get(key).Code)
			refused := get(key)
			require.Equal(t, http.StatusTooManyRequests, refused.Code)
			require.Equal(t, "3", refused.Header().Get("Retry-After"), "2.5 s, rounded up")
			time.Sleep(3 * time.Second)
			require.Equal(t, http.StatusOK, get(key).Code)
		}
		require.Equal(t, 4, served)

		for range 5 {
			require.Equal(t, http.StatusOK, get("").Code)
		}
		require.Zero(t, c.Stats().InvalidKeys)
	})
}

func TestKeys(t *testing.T) {
	r := httptest.NewRequest("GET", "/products/42?page=2", nil)
	r.RemoteAddr = "10.0.0.1:4711"
	r.Header.Set("X-Forwarded-For", "192.0.2.9")
	proxy := netip.MustParsePrefix("10.0.0.0/8")
	user := func(id string) func(*http.Request) string { return func(*http.Request) string { return id } }
	mux := http.NewServeMux()

	require.Equal(t, "addr:10.0.0.1", httplimit.ByAddress()(r))
	require.Equal(t, "addr:192.0.2.9", httplimit.ByAddress(proxy)(r))
	require.Equal(t, "user:42", httplimit.ByUser(user("42"))(r))
	require.Equal(t, "user:anonymous/192.0.2.9", httplimit.ByUser(user(""), proxy)(r))
	r.Header.Set("X-Forwarded-For", "[2001:db8::1]")
	require.Equal(t, "addr:2001:db8::/64", httplimit.ByAddress(proxy)(r))
	require.Equal(t, "endpoint:", httplimit.ByEndpoint(mux)(r))
	mux.Handle("GET /products/{id}", http.NotFoundHandler())
	require.Equal(t, "endpoint:GET /products/{id}", httplimit.ByEndpoint(mux)(r))
}
