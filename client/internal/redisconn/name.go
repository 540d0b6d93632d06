package redisconn

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxStoreName = 200

// StoreName returns a client.TierInfo.Store for what is kept in this Redis. Unless
// the user has given the place a name, it is known by its addresses and database.
func (c *Conn) StoreName(what, place string) string {
	if place == "" {
		place = c.place()
	}
	name := what + "@" + place
	if len(name) <= maxStoreName && utf8.ValidString(name) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	digest := fmt.Sprintf("#%x", sum[:8])
	return strings.ToValidUTF8(name[:min(len(name), maxStoreName-len(digest))], "") + digest
}

func (c *Conn) place() string {
	if c.server != nil {
		o := c.server.Options()
		if o.Addr == "FailoverClient" { // all that go-redis tells of a Sentinel group
			return fmt.Sprint("sentinel/", o.DB)
		}
		return fmt.Sprint(globalAddress(o.Addr), "/", o.DB)
	}
	var addresses []string
	for _, address := range c.cluster.Load().Options().Addrs {
		addresses = append(addresses, globalAddress(address))
	}
	if len(addresses) == 0 { // NewFailoverClusterClient sets none
		return "sentinel"
	}
	slices.Sort(addresses)
	return strings.Join(slices.Compact(addresses), ",")
}

// globalAddress adds this machine's name to an address that means another server on each
// machine. It spells one address one way, since a name that has lost its clients
// leaves writes unconfirmed.
func globalAddress(address string) string {
	address = address[strings.LastIndex(address, "@")+1:] // a URL given by mistake may hold a password
	machine, _ := os.Hostname()
	host, port, err := net.SplitHostPort(strings.ToLower(address))
	switch ip := net.ParseIP(host); {
	case err != nil: // a Unix socket
		return machine + "/" + address
	case host == "" || host == "localhost" || ip.IsUnspecified() || ip.Equal(net.IPv6loopback):
		return machine + "/127.0.0.1:" + port
	case ip.IsLoopback():
		return machine + "/" + address
	}
	return net.JoinHostPort(strings.TrimSuffix(host, "."), port)
}
