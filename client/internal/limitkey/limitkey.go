// Package limitkey spells the keys that HTTP and gRPC limits have in common, so
// that one rule covers a caller on both.
package limitkey

import (
	"net/netip"
	"slices"
	"strings"
)

// Address returns the key of a caller.
func Address(caller string) string { return "addr:" + caller }

// Endpoint returns the key of a route or method.
func Endpoint(name string) string { return "endpoint:" + name }

// User returns the key of a user. Those with no id are told apart by address,
// so that signing out neither lifts the limit nor shares it with strangers.
func User(id, caller string) string {
	if id == "" {
		return "user:anonymous/" + caller
	}
	return "user:" + id
}

// Caller names who made a request that came from peer. It reads the
// X-Forwarded-For lines from the right, and only as far as trusted proxies wrote
// them: the rest is whatever the caller chose to send.
func Caller(peer string, forwardedFor []string, proxies []netip.Prefix) string {
	caller := parse(peer)
	trusted := func(proxy netip.Prefix) bool { return proxy.Contains(caller) }
	for hops := strings.Join(forwardedFor, ","); slices.ContainsFunc(proxies, trusted); {
		comma := strings.LastIndexByte(hops, ',')
		hop := parse(strings.TrimSpace(hops[comma+1:]))
		if !hop.IsValid() {
			break
		}
		caller, hops = hop, hops[:max(comma, 0)]
	}
	switch {
	case caller.Is4():
		return caller.String()
	case caller.Is6(): // one subscriber has a whole /64 to choose from
		return netip.PrefixFrom(caller, 64).Masked().String()
	}
	return "unknown"
}

// parse reads an address with or without a port. It returns the zero Addr for anything else.
func parse(text string) netip.Addr {
	addr, _ := netip.ParseAddr(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}
