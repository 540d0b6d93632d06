package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFrozenNodeIsNotLive(t *testing.T) {
	p, s := newPage(t), startSite(t, 1)
	p.open(s.proxied + "#app=shop")
	p.await("#hot", "Nothing is hot")
	p.await("#live", "Live")

	thaw := make(chan struct{})
	s.breakWith(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		select {
		case <-thaw:
			node.ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	})
	// A call that has timed out reads otherwise, so this shows that the page did not wait for that.
	p.await("#notices", "This node has stopped answering")
	require.Equal(t, "Offline", p.text("#live"))
	close(thaw)
	p.await("#live", "Live")
}
