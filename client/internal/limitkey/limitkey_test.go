package limitkey_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/limitkey"
)

func TestCaller(t *testing.T) {
	proxies := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fd00::/8"), netip.MustParsePrefix("::ffff:172.16.0.0/108")}
	for name, test := range map[string]struct {
		peer         string
		forwardedFor []string
		want         string
	}{
		"the port is dropped":       {"192.0.2.1:4711", nil, "192.0.2.1"},
		"IPv4 inside IPv6":          {"[::ffff:192.0.2.1]:1", nil, "192.0.2.1"},
		"IPv6 goes by network":      {"[2001:db8:1:2:3:4:5:6%eth0]:1", nil, "2001:db8:1:2::/64"},
		"a Unix socket":             {"@", []string{"192.0.2.9"}, "unknown"},
		"a stranger's header":       {"192.0.2.1:1", []string{"192.0.2.9"}, "192.0.2.1"},
		"a proxy's header":          {"10.0.0.1:1", []string{"192.0.2.9"}, "192.0.2.9"},
		"a proxy that adds ports":   {"10.0.0.1:1", []string{"192.0.2.9:4711"}, "192.0.2.9"},
		"what the caller prepended": {"10.0.0.1:1", []string{"192.0.2.7, 10.0.0.5, 192.0.2.9"}, "192.0.2.9"},
		"two proxies, in two lines": {"10.0.0.1:1", []string{"192.0.2.7,192.0.2.9", "10.0.0.2"}, "192.0.2.9"},
		"a proxy with no header":    {"10.0.0.1:1", nil, "10.0.0.1"},
		"only proxies":              {"10.0.0.1:1", []string{"10.0.0.2"}, "10.0.0.2"},
		"brackets":                  {"10.0.0.1:1", []string{"[2001:db8::1]"}, "2001:db8::/64"},
		"brackets and a port":       {"10.0.0.1:1", []string{"[2001:db8::1]:4711"}, "2001:db8::/64"},
		"a port but no brackets":    {"10.0.0.1:1", []string{"2001:db8::1:54321"}, "2001:db8::/64"},
		"quotes":                    {"10.0.0.1:1", []string{`"[2001:db8::1]:4711"`}, "2001:db8::/64"},
		"a proxy in brackets":       {"[fd00::1]:1", []string{"192.0.2.9, [fd00::2]"}, "192.0.2.9"},
		"empty elements":            {"10.0.0.1:1", []string{"192.0.2.9, ,10.0.0.2,", ""}, "192.0.2.9"},
		"proxies named as IPv6":     {"172.16.0.1:1", []string{"192.0.2.9"}, "192.0.2.9"},
		"IPv4 through NAT64":        {"[64:ff9b::c000:209]:1", nil, "192.0.2.9"},
		"a port that is no number":  {"10.0.0.1:1", []string{"192.0.2.9:x"}, "10.0.0.1"},
		"a hop that is no address":  {"10.0.0.1:1", []string{"192.0.2.7, hidden"}, "10.0.0.1"},
	} {
		require.Equal(t, test.want, limitkey.Caller(test.peer, test.forwardedFor, proxies), name)
	}
}
