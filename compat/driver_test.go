// Package compat_test runs unmodified Redis clients through the proxy.
package compat_test

import (
	"net"
	"strconv"
	"testing"
)

// The topologies.
const (
	standalone = "standalone"
	sentinel   = "sentinel"
	cluster    = "cluster"
)

// target is all that a library is told: one address, which is the proxy's.
type target struct {
	Topology string `json:"topology"`
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Password string `json:"password"`
	DB       int    `json:"db"`
	Master   string `json:"master"`
}

func (to target) addr() string { return net.JoinHostPort(to.Host, strconv.Itoa(to.Port)) }

// A driver does one operation in its library's own idiom. An absent value is "".
//
//	get KEY            the value
//	set KEY VALUE
//	pipeline KEY...    the values, from a pipeline of GETs
//	transaction KEY    the two results of MULTI, INCR, GET, EXEC
//	subscribe CHANNEL
//	receive            the subscription's first message; it then ends
//	pop KEY            the element from BLPOP
type driver func(operation string, args ...string) ([]string, error)

type library struct {
	need  func(*testing.T) // skips the test if the library is not installed; nil for one in Go
	start func(*testing.T, target) driver
	// A cache of its own hears of a write only after that write's reply.
	ownCache bool
}

// installed skips only a test of its own, so that the other libraries still run.
func installed(t *testing.T, name string) (found bool) {
	need := libraries[name].need
	if need == nil {
		return true
	}
	t.Run("installed/"+name, func(t *testing.T) {
		need(t)
		found = true
	})
	return found
}

var libraries = map[string]library{
	"redis-cli":        redisCLI,
	"go-redis-resp2":   {start: goRedis(2)},
	"go-redis-resp3":   {start: goRedis(3)},
	"rueidis":          {start: rueidisWith(noOwnCache)},
	"rueidis-docache":  {start: rueidisWith(ownCache), ownCache: true},
	"redis-py":         python,
	"ioredis-resp2":    node("ioredis", "2"),
	"ioredis-resp3":    node("ioredis", "3"),
	"node-redis-resp2": node("node-redis", "2"),
	"node-redis-resp3": node("node-redis", "3"),
}
