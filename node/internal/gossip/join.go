package gossip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"
)

// ErrOtherCluster means that an address belongs to a cluster of another name.
var ErrOtherCluster = errors.New("refused a node of another cluster")

const lookupTimeout = 2 * time.Second

// Join resolves the addresses afresh, and meets each node there that is not
// known to be alive. The halves of a split cluster merge only by this.
func (g *Gossip) Join(ctx context.Context, addresses []string) error {
	var (
		wg       sync.WaitGroup
		mu       sync.Mutex
		failures []error
		known    = map[string]bool{g.address.String(): true}
	)
	for _, peer := range g.Peers() {
		known[peer.GossipAddress] = true
	}
	fail := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		failures = append(failures, err)
	}
	for _, address := range addresses {
		wg.Go(func() {
			targets, err := resolve(ctx, address)
			if err != nil {
				fail(err)
			}
			for _, target := range targets {
				if !known[target] {
					wg.Go(func() { fail(g.meet(target)) })
				}
			}
		})
	}
	wg.Wait()
	return errors.Join(failures...)
}

func (g *Gossip) meet(address string) error {
	_, err := g.list.Join([]string{address})
	if err == nil {
		return nil
	}
	// memberlist keeps only the text of a delegate's error, in a list of one.
	text := strings.TrimSpace(errors.Unwrap(err).Error())
	if _, detail, found := strings.Cut(text, ErrOtherCluster.Error()); found {
		return fmt.Errorf("%w%s", ErrOtherCluster, detail)
	}
	if lower := strings.ToLower(text); strings.Contains(lower, "encrypt") || strings.Contains(lower, "decrypt") {
		text += "; all nodes need the same cluster secret (--secret-file)"
	}
	return errors.New(text)
}

func resolve(ctx context.Context, address string) (targets []string, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	for _, ip := range ips {
		targets = append(targets, net.JoinHostPort(ip, port))
	}
	return targets, err
}
