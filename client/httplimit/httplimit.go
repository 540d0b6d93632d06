// Package httplimit applies an app's limits to net/http requests.
package httplimit

import (
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/limitkey"
)

// Key names what a request counts against. The empty key exempts the request.
type Key func(*http.Request) string

// Middleware counts each request against its key, and answers those over the
// key's limit with 429 Too Many Requests and Retry-After.
func Middleware(c *client.Client, key Key) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if name := key(r); name != "" {
				if allowed, wait := c.Check(name); !allowed {
					refuse(w, wait)
					return
				}
			}
			next.ServeHTTP(w, r)
		})
	}
}

func refuse(w http.ResponseWriter, wait time.Duration) {
	seconds := (wait + time.Second - 1) / time.Second
	w.Header().Set("Retry-After", strconv.Itoa(int(seconds)))
	http.Error(w, http.StatusText(http.StatusTooManyRequests), http.StatusTooManyRequests)
}

// ByAddress gives keys such as "addr:192.0.2.1" and "addr:2001:db8::/64". It
// believes X-Forwarded-For only as far as the given proxies wrote it.
func ByAddress(proxies ...netip.Prefix) Key {
	return func(r *http.Request) string { return limitkey.Address(caller(r, proxies)) }
}

// ByUser gives keys such as "user:42". The id must be authenticated, or a caller
// could use up another's limit. Where it is empty, the key is
// "user:anonymous/192.0.2.1", with the address found as by ByAddress.
func ByUser(id func(*http.Request) string, proxies ...netip.Prefix) Key {
	return func(r *http.Request) string { return limitkey.User(id(r), caller(r, proxies)) }
}

// ByEndpoint gives keys such as "endpoint:GET /products/{id}", from the pattern
// that mux would route the request to. Unlike a path, a caller cannot vary that.
// Requests that match no pattern share "endpoint:".
func ByEndpoint(mux *http.ServeMux) Key {
	return func(r *http.Request) string {
		_, pattern := mux.Handler(r)
		return limitkey.Endpoint(pattern)
	}
}

func caller(r *http.Request, proxies []netip.Prefix) string {
	return limitkey.Caller(r.RemoteAddr, r.Header.Values("X-Forwarded-For"), proxies)
}
