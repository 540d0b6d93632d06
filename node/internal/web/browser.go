package web

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Trusted types make the browser refuse to turn any string into markup, so a
// key cannot become HTML even by a slip in the scripts.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// requireHost stops DNS rebinding: a site that points its own name at this node
// is same-origin to the browser, and only the Host header gives it away. Nobody
// can repoint an IP address or localhost.
func requireHost(names []string) func(http.Handler) http.Handler {
	known := map[string]bool{"localhost": true}
	for _, name := range names {
		known[hostname(name)] = true
	}
	delete(known, "")
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			host := hostname(r.Host)
			if _, err := netip.ParseAddr(host); err != nil && !known[host] {
				problem := fmt.Sprintf("this node does not go by the name %.255q; use its IP address, or add the name with --http-host", host)
				http.Error(w, problem, http.StatusMisdirectedRequest)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

func hostname(address string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: address}).Hostname()), ".")
}
