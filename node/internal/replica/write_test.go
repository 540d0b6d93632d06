package replica_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/hotkey/hotkey/node/internal/replica"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const app = "shop"

var errUnreachable = errors.New("unreachable")

// write is a real Writer that pins a key of its own. It is a coroutine, which
// pauses whenever it waits for the network.
type write struct {
	from   *machine
	run    *replica.Replica // the write dies with it
	pause  func(struct{}) bool
	resume func() (struct{}, bool)
	stop   func()
	err    error
}

// beginWrite leaves the write's first calls on the network.
func (m *machine) beginWrite() *write {
	m.serial++
	w, key := &write{from: m, run: m.replica, err: errUnreachable}, fmt.Sprint("pin", m.serial)
	writer, before := replica.Writer{Network: w, Epoch: m.replica.Epoch(), Random: m.Uint64}, slices.Clone(m.acknowledged)
	w.resume, w.stop = iter.Pull(func(pause func(struct{}) bool) {
		w.pause = pause
		var record *pb.Record
		record, w.err = writer.Write(context.Background(), app, func(record *pb.Record) error {
			record.Pins = append(record.Pins, &pb.KeyPin{Key: key})
			return nil
		})
		if w.err == nil {
			m.note("%s acknowledges %s in %v", m.name(), key, writer.Epoch)
			m.requirePins(record, before)
			m.acknowledged, m.last[writer.Epoch.GetNumber()] = append(m.acknowledged, key), key
			for _, other := range m.machines {
				other.checkDisk(nil)
			}
		}
	})
	m.writes = append(m.writes, w)
	w.resume()
	return w
}

func (w *write) Reserve(_ context.Context, nodes []string, request *pb.ReserveRequest) iter.Seq2[*pb.ReserveResponse, error] {
	return call(w, nodes, func(r *replica.Replica) (*pb.ReserveResponse, error) { return r.Reserve(request) })
}

func (w *write) Store(_ context.Context, nodes []string, request *pb.StoreRequest) iter.Seq2[*pb.StoreResponse, error] {
	return call(w, nodes, func(r *replica.Replica) (*pb.StoreResponse, error) { return r.Store(request) })
}

// call sends a request to each node. Requests and answers are packets, so they
// arrive in any order, and may do so long after the writer has gone on or died.
func call[Vote any](w *write, nodes []string, vote func(*replica.Replica) (Vote, error)) iter.Seq2[Vote, error] {
	return func(yield func(Vote, error) bool) {
		var (
			answer  Vote
			failure error
			over    bool
		)
		defer func() { over = true }()
		for _, id := range nodes {
			w.from.send(func() {
				var said Vote
				err := errUnreachable
				if to := w.from.machines[id[0]-'a']; to.running() && to.disk.GetId() == id && !to.cut[w.from.index][to.index] {
					said, err = vote(to.replica)
				}
				w.from.send(func() {
					if !over && w.from.replica == w.run {
						answer, failure = said, err
						w.resume()
					}
				})
			})
		}
		for range nodes {
			if !w.pause(struct{}{}) || !yield(answer, failure) {
				return
			}
		}
	}
}
