package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

type received struct {
	Text, ID, App string
	Changes       []struct{ N int }
	Dropped       int
	at            time.Duration
}

// room is a receiver inside a synctest bubble, with a Sender that posts to it.
type room struct {
	*Sender
	t      *testing.T
	start  time.Time
	answer func(attempt int, w http.ResponseWriter, r *http.Request)

	mu       sync.Mutex
	attempts []received
	notes    []string
}

func inRoom(t *testing.T, answer func(int, http.ResponseWriter, *http.Request), test func(*testing.T, *room)) {
	synctest.Test(t, func(t *testing.T) {
		r := &room{t: t, start: time.Now(), answer: answer}
		receiver, err := NewReceiver("https://chat.test/hook")
		require.NoError(t, err)
		receiver.client.Transport = r
		r.Sender = Start(receiver, "shop", func(format string, args ...any) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.notes = append(r.notes, fmt.Sprintf(format, args...))
		})
		defer r.Close()
		test(t, r)
	})
}

func (r *room) RoundTrip(request *http.Request) (*http.Response, error) {
	got := received{at: time.Since(r.start)}
	if err := json.NewDecoder(request.Body).Decode(&got); err != nil {
		r.t.Error(err)
	}
	r.mu.Lock()
	r.attempts = append(r.attempts, got)
	attempt := len(r.attempts)
	r.mu.Unlock()
	w := httptest.NewRecorder()
	r.answer(attempt, w, request)
	return w.Result(), request.Context().Err()
}

// after lets time pass, and returns the attempts so far.
func (r *room) after(d time.Duration) []received {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.attempts)
}

func accept(int, http.ResponseWriter, *http.Request) {}

func hang(_ int, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// failing answers the first attempts with these codes.
func failing(codes ...int) func(int, http.ResponseWriter, *http.Request) {
	return func(attempt int, w http.ResponseWriter, _ *http.Request) {
		if attempt <= len(codes) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(codes[attempt-1])
		}
	}
}

func hot(n int) Change {
	return Change{Kind: Hot, Rate: float64(n), Line: "key " + strconv.Itoa(n), JSON: fmt.Appendf(nil, `{"n":%d}`, n)}
}

func requireAllInOrder(t *testing.T, posts []received, count int) {
	t.Helper()
	next := 0
	for _, p := range posts {
		for _, change := range p.Changes {
			require.Equal(t, next, change.N)
			next++
		}
	}
	require.Equal(t, count, next)
}

func TestChangesThatComeTogetherShareAPost(t *testing.T) {
	inRoom(t, accept, func(t *testing.T, r *room) {
		r.Add(Change{Kind: Cooled, Line: "key 0 cooled", JSON: []byte(`{"n":0}`)})
		r.Add(hot(1))
		r.after(gatherFor / 2)
		r.Add(hot(2))
		posts := r.after(time.Hour)
		require.Len(t, posts, 1)
		require.Equal(t, gatherFor, posts[0].at)
		require.Equal(t, "App `shop`: 2 keys turned hot and 1 key cooled.\n• key 2\n• key 1\n• key 0 cooled", posts[0].Text)
		requireAllInOrder(t, posts, 3)
	})
}

func TestALongStormIsPacedAndWhole(t *testing.T) {
	inRoom(t, accept, func(t *testing.T, r *room) {
		const changes = 3000
		for n := range changes {
			r.Add(hot(n))
			time.Sleep(time.Minute / changes)
		}
		posts := r.after(postEvery)
		require.Len(t, posts, burstPosts+int(time.Minute/postEvery))
		requireAllInOrder(t, posts, changes)
		require.Regexp(t, `^App .*\n(• key \d+\n){10}… and \d+ more\.$`, posts[0].Text)
	})
}

func TestAPostIsBounded(t *testing.T) {
	q := newQueue()
	for n := range maxPostChanges + 1 {
		q.push(hot(n))
	}
	changes, _ := q.take()
	require.Len(t, changes, maxPostChanges)

	for range maxPostChanges {
		q.push(Change{Line: strings.Repeat("k", 600), JSON: fmt.Appendf(nil, "%q", strings.Repeat("k", 30_000))})
	}
	changes, _ = q.take()
	require.Less(t, len(newPost("shop", changes, 0).body), 600<<10)
	require.Less(t, len(text("shop", changes, 0)), 2000)
}

func TestAFailedPostIsRepeatedAsItWas(t *testing.T) {
	inRoom(t, failing(500, 503, 429, 408), func(t *testing.T, r *room) {
		r.Add(hot(0))
		r.after(gatherFor)
		r.Add(hot(1))
		posts := r.after(time.Hour)
		require.Len(t, posts, 6)
		for _, p := range posts[:5] {
			require.Equal(t, posts[0].ID, p.ID)
		}
		require.NotEqual(t, posts[0].ID, posts[5].ID)
		requireAllInOrder(t, posts[4:], 2)
		require.NoError(t, r.Close())
	})
}

func TestRetryAfterIsKeptTo(t *testing.T) {
	inRoom(t, func(attempt int, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "90")
		failing(429)(attempt, w, r)
	}, func(t *testing.T, r *room) {
		r.Add(hot(0))
		posts := r.after(time.Hour)
		require.Len(t, posts, 2)
		require.Equal(t, 90*time.Second, posts[1].at-posts[0].at)
	})
}

func TestARefusedPostIsNotRepeatedAndTheNextSaysSo(t *testing.T) {
	inRoom(t, failing(404, 302), func(t *testing.T, r *room) {
		for n := range 3 {
			r.Add(hot(n))
			require.Len(t, r.after(time.Hour), n+1)
		}
		require.Equal(t, 2, r.attempts[2].Dropped)
		require.Contains(t, r.attempts[2].Text, "2 earlier changes could not be posted")
		require.Equal(t, "The webhook answered 404 Not Found. Dropped a post of 1 change.", r.notes[0])
		require.NoError(t, r.Close())
	})
}

func TestRetriesEnd(t *testing.T) {
	inRoom(t, hang, func(t *testing.T, r *room) {
		r.Add(hot(0))
		posts := r.after(time.Hour)
		require.Greater(t, len(posts), 5)
		require.LessOrEqual(t, posts[len(posts)-1].at, gatherFor+retryFor)
		require.Equal(t, "The webhook did not answer in time. Dropped a post of 1 change.", r.notes[len(r.notes)-1])
		require.EqualError(t, r.Close(), "1 change did not reach the webhook")
	})
}

func TestAStuckReceiverCostsNoTimeAndBoundedMemory(t *testing.T) {
	inRoom(t, hang, func(t *testing.T, r *room) {
		r.Add(hot(0))
		r.after(gatherFor)
		large := hot(1)
		large.Line = strings.Repeat("k", 1<<20)
		for range 100 {
			r.Add(large)
		}
		require.Equal(t, gatherFor, time.Since(r.start))
		require.Len(t, r.queue.changes, 31)
		require.EqualError(t, r.Close(), "101 changes did not reach the webhook")
		require.Equal(t, gatherFor+flushFor, time.Since(r.start))
	})
}

func TestCloseFlushesAtOnce(t *testing.T) {
	inRoom(t, accept, func(t *testing.T, r *room) {
		for n := range 7500 {
			r.Add(hot(n))
		}
		require.NoError(t, r.Close())
		require.Zero(t, time.Since(r.start))
		requireAllInOrder(t, r.attempts, 7500)
	})
}

func TestCloseNeitherRepeatsAPostInFlightNorWaitsForARetry(t *testing.T) {
	inRoom(t, func(int, http.ResponseWriter, *http.Request) { time.Sleep(time.Second) }, func(t *testing.T, r *room) {
		r.Add(hot(0))
		r.after(gatherFor)
		r.Add(hot(1))
		require.NoError(t, r.Close())
		requireAllInOrder(t, r.attempts, 2)
	})
	inRoom(t, failing(503), func(t *testing.T, r *room) {
		r.Add(hot(0))
		r.after(gatherFor)
		require.NoError(t, r.Close())
		require.Equal(t, r.attempts[0], r.attempts[1])
	})
}

func TestNoErrorRepeatsTheURL(t *testing.T) {
	for _, address := range []string{"secret", "ftp://host/secret", "https:///secret", "https://host/secret%zz", "https://host/secret\n"} {
		_, err := NewReceiver(address)
		require.EqualError(t, err, "not a URL such as https://HOST/PATH")
	}

	telltale := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusForbidden) })
	plain, secure, closed := httptest.NewServer(telltale), httptest.NewTLSServer(telltale), httptest.NewServer(telltale)
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, r.URL.Path+"\r\n\r\n")
		conn.Close()
	}))
	defer plain.Close()
	defer secure.Close()
	defer echo.Close()
	closed.Close()
	for address, want := range map[string]string{
		plain.URL:  "answered 403 Forbidden",
		secure.URL: "has a certificate that is not trusted for its host",
		closed.URL: "cannot be reached: connection refused",
		echo.URL:   "gave no answer in the protocol of its URL",
	} {
		receiver, err := NewReceiver(address + "/secret")
		require.NoError(t, err)
		require.EqualError(t, receiver.post(t.Context(), []byte("{}")), want)
	}

	receiver, err := NewReceiver("https://secret.test")
	require.NoError(t, err)
	receiver.client.Transport = &http.Transport{DialContext: func(_ context.Context, _, host string) (net.Conn, error) {
		return nil, &net.DNSError{Name: host, Err: "no such host"}
	}}
	require.EqualError(t, receiver.post(t.Context(), nil), "has a host name that did not resolve")
}
