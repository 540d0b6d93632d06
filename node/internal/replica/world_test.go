package replica_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const machines = 5

// world is a cluster in which nothing happens until a test says so.
type world struct {
	*rand.Rand
	t        *testing.T
	machines [machines]*machine
	cut      [machines][machines]bool // by caller and callee
	packets  []func()
	writes   []*write
	mistaken *machine // the one that may be forgotten though it has its disk

	disks, serial int
	clock         int64
	acknowledged  []string
	last          map[uint64]string    // the pin of each epoch's latest acknowledgement
	epochs        map[uint64]*pb.Epoch // all that a disk has ever held
	failure       string
	story         []string
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, epochs: map[uint64]*pb.Epoch{}, last: map[uint64]string{}}
	for i := range w.machines {
		w.machines[i] = &machine{world: w, index: i, expect: never}
	}
	w.note("seed %d", seed)
	return w
}

// found starts the first nodes. They have not met yet.
func (w *world) found(nodes int) {
	for _, m := range w.machines[:nodes] {
		m.expect = nodes/2 + 1
		m.start()
	}
}

// upgrade starts from disks of format 1, of which a bare majority has a pin.
func (w *world) upgrade(nodes int) {
	roster := lease.Roster{}
	for _, m := range w.machines[:nodes] {
		roster[m.name()] = lease.Entry{ID: m.name(), Name: m.name(), Generation: 1}
	}
	for rank, i := range w.Perm(nodes) {
		m := w.machines[i]
		m.disk = &pb.StoredState{Id: m.name(), Admitted: true, Roster: wire.EncodeEntries(roster.Entries())}
		if rank <= nodes/2 {
			m.disk.Records = []*pb.Record{{App: app, Ballot: 1 << 20, Pins: []*pb.KeyPin{{Key: "old"}}}}
		}
		m.start()
	}
	w.acknowledged = []string{"old"}
}

func (w *world) note(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf(format, args...))
}

// fail only notes a failure, as it may be called in a coroutine. end reports it.
func (w *world) fail(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf(format, args...) + ", after: " + strings.Join(w.story, "; ")
	}
}

func (w *world) end() {
	for _, write := range w.writes {
		write.stop()
	}
	if w.failure != "" {
		w.t.Fatal(w.failure)
	}
}

func hasPin(record *pb.Record, key string) bool {
	return slices.ContainsFunc(record.GetPins(), func(pin *pb.KeyPin) bool { return pin.GetKey() == key })
}

func (w *world) requirePins(record *pb.Record, keys []string) {
	for _, key := range keys {
		if !hasPin(record, key) {
			w.fail("lost %s", key)
		}
	}
}

func (m *machine) storedRecord() *pb.Record {
	if records := m.disk.GetRecords(); len(records) > 0 {
		return records[0]
	}
	return nil
}

// checkDisk finds a loss when it becomes possible, where a write would show it
// only if further faults lined up. A disk must keep each acknowledged pin that
// it has had, and have those of all earlier epochs.
func (m *machine) checkDisk(before *pb.Record) {
	if m.epochs == nil {
		return
	}
	for number, key := range m.last {
		if (number < m.disk.GetElection().GetEpoch().GetNumber() || hasPin(before, key)) && !hasPin(m.storedRecord(), key) {
			m.fail("lost %s on %s", key, m.disk.GetId())
		}
	}
}

// checkEpoch requires that each number names one epoch. Scripts that found two clusters set epochs to nil.
func (w *world) checkEpoch(epoch *pb.Epoch) {
	if epoch == nil || w.epochs == nil {
		return
	}
	if known := w.epochs[epoch.GetNumber()]; known == nil {
		w.epochs[epoch.GetNumber()] = epoch
		w.note("elected %v", epoch)
	} else if !proto.Equal(known, epoch) {
		w.fail("forked into %v and %v", known, epoch)
	}
}

func (w *world) send(packet func()) { w.packets = append(w.packets, packet) }

// deliver lets the packet at an index arrive.
func (w *world) deliver(i int) {
	packet := w.packets[i]
	w.packets = slices.Delete(w.packets, i, i+1)
	packet()
}

// exchange lets the running nodes tell each other everything.
func (w *world) exchange() {
	for busy := true; busy && w.failure == ""; {
		busy = false
		for _, m := range w.machines {
			for _, peer := range w.machines {
				busy = m.follow(peer) || busy
			}
		}
	}
}

// settle is exchange with time passing.
func (w *world) settle() {
	for range 25 {
		w.exchange()
		for _, m := range w.machines {
			m.tick()
		}
	}
}

// pin runs a whole write.
func (m *machine) pin() error {
	write := m.beginWrite()
	for len(m.packets) > 0 {
		m.deliver(0)
	}
	return write.err
}

// requireWhole requires that the running nodes are the voters, take a write, and all have every pin.
func (w *world) requireWhole() {
	for len(w.packets) > 0 {
		w.deliver(0)
	}
	w.settle()
	running := slices.DeleteFunc(slices.Clone(w.machines[:]), func(m *machine) bool { return !m.running() })
	if err := running[0].pin(); err != nil {
		w.fail("no write succeeds: %v", err)
	}
	w.settle()
	for _, m := range running {
		w.requirePins(m.replica.Record(app), w.acknowledged)
		if epoch := m.replica.Epoch(); !m.replica.Votes() || len(epoch.GetVoters()) != len(running) {
			w.fail("%s ends in %v", m.name(), epoch)
		}
	}
}
