package postgres

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/follow"
)

func TestWhatASnapshotHides(t *testing.T) {
	const epoch = 1 << 32
	for text, hidden := range map[string]map[uint32]bool{
		"100:110:100,105": {99: false, 100: true, 101: false, 105: true, 109: false, 110: true, 111: true},
		"100:100:":        {99: false, 100: true},

		fmt.Sprintf("%d:%d:%[1]d", 3*epoch-2, 3*epoch+5): {math.MaxUint32 - 2: false, math.MaxUint32 - 1: true, math.MaxUint32: false, 4: false, 5: true},
		fmt.Sprintf("%d:%[1]d:", epoch-1):                {math.MaxUint32 - 1: false, math.MaxUint32: true, 3: true},
	} {
		s, err := parseSnapshot(text)
		require.NoError(t, err)
		for xid, want := range hidden {
			require.Equal(t, want, s.hides(xid), "%d in %s", xid, text)
		}
	}
}

func TestAStalledCommitWaitsAndHoldsUpNoOther(t *testing.T) {
	// With a *, the server would take the follower itself for its standby.
	for _, standbys := range []string{"absent", "*"} {
		t.Run(standbys, func(t *testing.T) {
			db := startServer(t, "synchronous_standby_names = '"+standbys+"'", "synchronous_commit = local").NewDatabase(t, fences+products+publish)
			r := following(t, db, byID)
			writer, committed := db.Connect(), make(chan error, 1)
			go func() {
				_, err := writer.Exec(t.Context(), "SET synchronous_commit = on; UPDATE products SET name = 'kettle'")
				committed <- err
			}()
			eventually(t, "the commit to arrive", func() bool { return r.Stats().Invisible == 1 })
			// At first it lies beyond a snapshot's upper bound, and after this in its list.
			r.catchUp()
			require.Equal(t, []string{"product:2"}, r.after("INSERT INTO products VALUES (2)"))
			r.catchUp()
			r.catchUp()
			require.Empty(t, r.after())
			require.True(t, db.Is("name = 'teapot' FROM products WHERE id = 1"))

			db.Exec("ALTER SYSTEM SET synchronous_standby_names = ''", "SELECT pg_reload_conf()")
			require.NoError(t, <-committed)
			r.await("product:1")
		})
	}
}

func TestTransactionIDsWrapAround(t *testing.T) {
	server := startServer(t)
	db := server.NewDatabase(t, fences+products+publish, "VACUUM FREEZE")
	server.Stop()
	server.Tool("pg_resetwal", "--next-transaction-id", fmt.Sprint(uint32(math.MaxUint32-10)), "--oldest-transaction-id", fmt.Sprint(uint32(math.MaxUint32-10)))
	server.WriteFile("pg_xact/0FFF", make([]byte, 256<<10))
	server.Restart()

	r := following(t, db, byID)
	require.True(t, db.Is("pg_snapshot_xmax(pg_current_snapshot()) < '4294967296'"))
	for range 10 {
		require.Equal(t, []string{"product:1"}, r.after("UPDATE products SET category = category + 1"))
	}
	require.True(t, db.Is("pg_snapshot_xmax(pg_current_snapshot()) > '4294967296'"))
}

func TestTheGateIsBounded(t *testing.T) {
	g, m := newGate(nil, new(atomic.Int64)), configFor(t, "", byID).Maps[0]
	var err error
	for xid := uint32(0); err == nil; xid++ {
		var changes follow.Changes
		changes.Add(m, func(string) ([]byte, follow.Kind) { return make([]byte, 500), follow.Text })
		err = g.add(pending{xids: []uint32{xid}, changes: &changes})
	}
	require.ErrorIs(t, err, errGateFull)
	require.LessOrEqual(t, g.bytes.Load(), int64(2*follow.MaxBytes))
	require.Len(t, g.arrived[0].changes.Batch().Keys, 1)
	require.Equal(t, follow.Batch{WithRows: []string{"product:"}}, g.arrived[maxPending-1].changes.Batch())
}

// heldGate is a running gate whose every query waits for the test's answer.
type heldGate struct {
	*gate
	t       *testing.T
	sink    *recorder
	answers chan snapshot
	queries atomic.Int64
}

func newHeldGate(t *testing.T) *heldGate {
	h := &heldGate{t: t, sink: &recorder{}, answers: make(chan snapshot)}
	h.gate = newGate(h.sink, new(atomic.Int64))
	go func() {
		_ = h.run(t.Context(), func(ctx context.Context) (snapshot, error) {
			h.queries.Add(1)
			select {
			case answer := <-h.answers:
				return answer, nil
			case <-ctx.Done():
				return snapshot{}, ctx.Err()
			}
		})
	}()
	return h
}

func (h *heldGate) commit(xid uint32) {
	changes := sweepOf(configFor(h.t, "", fmt.Sprint("t=key:", xid)).Maps)
	require.NoError(h.t, h.add(pending{xids: []uint32{xid}, changes: changes}))
	synctest.Wait()
}

func (h *heldGate) answer(s snapshot) (passed []string) {
	h.answers <- s
	synctest.Wait()
	return h.sink.take()
}

func TestAnAnswerServesCommitsThatArrivedAfterItsQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newHeldGate(t)
		g.commit(1)
		g.commit(2)
		g.commit(3)
		require.Equal(t, []string{"key:1", "key:2"}, g.answer(snapshot{xmax: 3}))
		g.commit(4)
		require.Equal(t, []string{"key:3", "key:4"}, g.answer(snapshot{xmax: 5}))
		time.Sleep(time.Minute)
		require.EqualValues(t, 2, g.queries.Load())
	})
}

func TestAQueryThatHangsCountsAsLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, asked := newHeldGate(t), time.Now()
		w := &watcher{sink: g.sink, gate: g.gate, stream: &stream{}}
		g.commit(1)
		time.Sleep(10 * time.Second)
		w.noteProgress(server{at: time.Now()})
		require.Equal(t, asked, g.sink.reached)
		g.answer(snapshot{xmax: 2})
		w.noteProgress(server{at: time.Now()})
		require.Equal(t, time.Now(), g.sink.reached)
	})
}
