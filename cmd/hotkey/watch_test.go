package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/node/nodetest"
)

// inbox is the receiver of a webhook.
type inbox struct {
	url     string
	mu      sync.Mutex
	ids     map[string]bool
	text    string
	changes []object
}

// newInbox returns an inbox that answers with what status returns.
func newInbox(t *testing.T, status func() int) *inbox {
	in := &inbox{ids: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var post struct {
			ID, Text string
			Changes  []object
		}
		assert.Equal(t, "application/json", r.Header.Get("Content-Type"))
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&post))
		code := status()
		in.mu.Lock()
		defer in.mu.Unlock()
		if w.WriteHeader(code); code == http.StatusOK && !in.ids[post.ID] {
			in.ids[post.ID], in.text, in.changes = true, in.text+post.Text, append(in.changes, post.Changes...)
		}
	}))
	t.Cleanup(server.Close)
	in.url = server.URL + "/hunter2"
	return in
}

func (in *inbox) told() (changes []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, change := range in.changes {
		changes = append(changes, fmt.Sprint(change["type"], " ", change["key"]))
	}
	return changes
}

func TestWatchPostsChangesWhileItsReceiverIsStuckAndAsItStops(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, lasting)
	api, stuck, released := cluster.API(0), make(chan struct{}, 100), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	in := newInbox(t, func() int { stuck <- struct{}{}; <-released; return http.StatusOK })
	report(t, api, "web-1", reads("before", 100))
	watch := start(t, "watch", "--nodes", cluster.Addrs()[0], "--changes", "--webhook", in.url)
	watch.err.await(t, "Watching app shop")

	report(t, api, "@here", reads("<!channel>", 500))
	<-stuck
	report(t, api, "web-1", reads("meanwhile", 100))
	watch.out.await(t, `HOT +meanwhile +[\d.,]+ reads/s, threshold 100 in 1h, most from web-1 +\(cache\)\n`)
	watch.interrupt()
	release()
	require.Zero(t, watch.wait(), &watch.err)

	require.Equal(t, []string{"hot <!channel>", "hot meanwhile"}, in.told())
	require.Subset(t, in.changes[0], object{"threshold": 100.0, "window": "1h", "clients": []any{object{"name": "@here", "reads": 500.0, "writes": 0.0}}})
	require.Positive(t, in.changes[0]["rate"])
	require.Contains(t, in.text, "`meanwhile` is hot: ")
	require.NotRegexp(t, "[<@]", in.text)
	require.NotContains(t, watch.out.String(), "before")
}

func TestWatchPostsEachChangeOnceThroughTheLossOfItsNode(t *testing.T) {
	t.Parallel()
	cluster, other := nodetest.Start(t, 3, lasting), silentListener(t)
	in := newInbox(t, func() int { return http.StatusOK })
	watch := start(t, "watch", "--nodes", cluster.Addrs()[0]+","+other.Addr().String(), "--app", "shop", "--changes", "--webhook", in.url)
	watch.err.await(t, "Watching app shop")
	want := []string{"hot brief:gap", "cooled brief:gap", "hot comes"}
	for i := range 20 { // some are the lost node's own
		report(t, cluster.API(1), "web", reads(fmt.Sprint("stays:", i), 100))
		want = append(want, fmt.Sprint("hot stays:", i))
	}
	watch.out.await(t, `(?s)(stays.*){20}`)
	awaitList(t, func(t *assert.CollectT, list []object) { require.Len(t, list, 20) }, "top", "--nodes", cluster.Addrs()[1])

	cluster.Kill(0)
	cluster.WaitReady()
	survivor := cluster.Addrs()[0]
	report(t, cluster.API(1), "web", reads("brief:gap", 100), reads("comes", 100))
	awaitList(t, func(t *assert.CollectT, list []object) {
		require.Len(t, list, 1)
		require.NotNil(t, list[0]["end"])
	}, "history", "brief:gap", "--nodes", survivor)
	go forward(other, survivor)
	watch.out.await(t, `COOLED +brief:gap`)
	watch.stop(t)
	require.ElementsMatch(t, want, in.told())
	require.Less(t, slices.Index(in.told(), want[0]), slices.Index(in.told(), want[1]))
}

func TestWatchFailsWhenItsWebhookRefusesAndNeverPrintsIt(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, lasting)
	in := newInbox(t, func() int { return http.StatusGone })
	require.Equal(t, "hotkey: --webhook: not a URL such as https://HOST/PATH\n", fails(t, "watch", "--webhook", "chat/hunter2"))

	report(t, cluster.API(0), "web", reads("before", 100))
	watch := start(t, "watch", "--nodes", cluster.Addrs()[0], "--webhook", in.url)
	watch.err.await(t, "The webhook answered 410 Gone. Dropped a post of 1 change.")
	watch.interrupt()
	require.Equal(t, exitFailed, watch.wait())
	require.Contains(t, watch.err.String(), "hotkey: 1 change did not reach the webhook")
	for secret := range strings.SplitSeq(strings.TrimPrefix(in.url, "http://"), "/") {
		require.NotContains(t, watch.err.String()+watch.out.String(), secret)
	}
}
