package e2e

import (
	"net/http"
	"testing"
)

func TestAFrozenNodeIsNotLive(t *testing.T) {
	p, s := newPage(t), startSite(t, 1)
	p.beforeLoad(`AbortSignal.timeout = () => undefined`) // the page must not wait for a call to time out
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
	p.await("#notices", "This node has stopped answering")
	p.await("#live", "Offline")
	close(thaw)
	p.await("#live", "Live")
}
