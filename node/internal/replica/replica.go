// Package replica replicates rules and pins, so that an acknowledged write
// outlives any stops, starts and lost disks that leave a majority's disks.
//
// Each app's record is a Paxos register, which a [Writer] changes at a majority
// of the voters. The voters are data directories, and are fixed for an epoch.
// The roster only suggests the next ones: a majority of the present voters must
// elect them, and stops taking writes as it does. See election.go.
//
// Nodes follow each other, and each tells its records before its part in the
// election. So whoever learns of an epoch already holds every record that was
// acknowledged before it, and an empty node has no vote until it has caught up.
//
// The package is passive: it has no lock, goroutine or timer.
package replica

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Host is the node that a Replica runs in.
type Host interface {
	// Save makes what [Replica.Fill] gives survive a power cut.
	Save() error
	// Tell queues news for the followers, in order.
	Tell(*pb.News)
	// Apply puts a record in force, in place of old, which may be nil.
	Apply(old, record *pb.Record)
	Now() time.Time
}

// Replica is one node's copy of the records, and its votes. The caller
// serialises its methods. Messages that pass through it must never be changed.
type Replica struct {
	host     Host
	self     lease.Standing
	records  map[string]*pb.Record
	reserved map[string]uint64

	epoch, next        *pb.Epoch
	promised, accepted *pb.Round
	stalled            uint64 // ticks for which the promised round has been open
	recovering         bool

	peers   map[string]*peer
	unsaved bool
	told    *pb.Election // as last saved: a promise binds only if it outlives a crash
}

// peer is what a followed node has said since its stream began.
type peer struct {
	election *pb.Election // nil until all its records have come
	eligible bool
}

// New restores a replica. It applies none of the stored records.
func New(id string, stored *pb.StoredState, host Host) *Replica {
	election := stored.GetElection()
	r := &Replica{
		host: host, self: lease.Standing{ID: id},
		records: map[string]*pb.Record{}, reserved: map[string]uint64{}, peers: map[string]*peer{},
		epoch: election.GetEpoch(), next: election.GetNext(), promised: election.GetPromised(), accepted: election.GetAccepted(),
	}
	r.told = r.election()
	maps.Copy(r.reserved, stored.GetReserved())
	for _, record := range stored.GetRecords() {
		r.records[record.GetApp()] = record
	}
	return r
}

// Fill sets the replica's part of a state that is about to be saved.
func (r *Replica) Fill(state *pb.StoredState) {
	state.Records, state.Reserved, state.Election = r.Records(), maps.Clone(r.reserved), r.election()
}

// Record returns this node's copy of an app's record, which may be nil.
func (r *Replica) Record(app string) *pb.Record { return r.records[app] }

// Records returns all records, ordered by app.
func (r *Replica) Records() (records []*pb.Record) {
	for _, app := range slices.Sorted(maps.Keys(r.records)) {
		records = append(records, r.records[app])
	}
	return records
}

// Snapshot returns what a new follower must hear before anything else that the replica tells.
func (r *Replica) Snapshot() (news []*pb.News) {
	for _, record := range r.Records() {
		news = append(news, recordNews(record))
	}
	return append(news, electionNews(r.told))
}

// SetStanding gives the replica this node's standing. Flush acts on it.
func (r *Replica) SetStanding(self lease.Standing) { r.self = self }

// Hear takes in the next news of a peer's stream. Flush acts on it.
func (r *Replica) Hear(from string, news *pb.News) {
	if r.peers[from] == nil {
		r.peers[from] = &peer{}
	}
	switch body := news.GetBody().(type) {
	case *pb.News_Record:
		r.Keep(body.Record)
	case *pb.News_Election:
		r.peers[from].election = body.Election
	case *pb.News_Standing:
		r.peers[from].eligible = body.Standing.GetAdmitted() && !body.Standing.GetUnstored()
	}
}

// Lose says that a peer's stream has ended.
func (r *Replica) Lose(peer string) { delete(r.peers, peer) }

// Keep takes a record if it is newer, puts it in force and passes it on. That
// is no vote, so it need not wait for the disk. Flush saves it.
func (r *Replica) Keep(record *pb.Record) {
	old := r.records[record.GetApp()]
	if compareRecords(record, old) > 0 {
		r.records[record.GetApp()], r.unsaved = record, true
		r.announce(old, record)
	}
}

func (r *Replica) announce(old, record *pb.Record) {
	r.host.Tell(recordNews(record))
	r.host.Apply(old, record)
}

// Flush takes the election as far as it can go, and saves what has changed.
// After a failure the replica has no vote, and the next Flush tries again.
func (r *Replica) Flush() error {
	r.elect()
	return r.save()
}

func (r *Replica) save() error {
	election := r.election()
	changed := !proto.Equal(election, r.told)
	if !changed && !r.unsaved {
		return nil
	}
	if err := r.host.Save(); err != nil {
		return err
	}
	r.unsaved = false
	if changed {
		r.told = election
		r.host.Tell(electionNews(election))
	}
	return nil
}

func recordNews(record *pb.Record) *pb.News { return &pb.News{Body: &pb.News_Record{Record: record}} }

func electionNews(election *pb.Election) *pb.News {
	return &pb.News{Body: &pb.News_Election{Election: election}}
}
