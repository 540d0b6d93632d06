// Package limitkey spells the keys that HTTP and gRPC limits have in common, so
// that one rule covers a caller on both.
package limitkey

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// translated is where NAT64 puts all IPv4 callers, who would share one /64.
var translated = netip.MustParsePrefix("64:ff9b::/96")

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
	trusted := func(proxy netip.Prefix) bool { return unmap(proxy).Contains(caller) }
	for hops := strings.Join(forwardedFor, ","); slices.ContainsFunc(proxies, trusted); {
		hops = strings.TrimRight(hops, ", \t") // HTTP allows empty elements in a list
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
	case translated.Contains(caller):
		return netip.AddrFrom4([4]byte(caller.AsSlice()[12:])).String()
	case caller.Is6(): // one subscriber has a whole /64 to choose from
		return netip.PrefixFrom(caller, 64).Masked().String()
	}
	return "unknown"
}

// unmap turns ::ffff:10.0.0.0/104 into 10.0.0.0/8, as parse does with addresses.
func unmap(network netip.Prefix) netip.Prefix {
	if network.Addr().Is4In6() {
		return netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network
}

// parse reads an address, with or without quotes, brackets and a port. It
// returns the zero Addr for anything else.
func parse(text string) netip.Addr {
	text = strings.Trim(text, `"`)
	addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if colon := strings.LastIndexByte(text, ':'); err != nil && colon >= 0 {
		if _, err := strconv.ParseUint(text[colon+1:], 10, 16); err == nil {
			addr, _ = netip.ParseAddr(strings.Trim(text[:colon], "[]"))
		}
	}
	return addr.Unmap().WithZone("")
}
