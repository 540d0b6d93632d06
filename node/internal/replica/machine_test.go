package replica_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/replica"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// never is an --expect with which a node founds no cluster.
const never = 100

var errFull = errors.New("the disk is full")

// machine is a node's name and disk, and the real member and replica that run on them.
type machine struct {
	*world
	index  int
	expect int
	disk   *pb.StoredState // nil if it has none
	full   bool

	// These are zero while it is stopped.
	member   *lease.Member
	replica  *replica.Replica
	standing lease.Standing
	unstored bool
	told     lease.Standing
	streams  [machines]*stream // by follower
}

// stream is the news that a follower has yet to hear.
type stream struct{ news []*pb.News }

func (m *machine) name() string { return string(rune('a' + m.index)) }

func (m *machine) running() bool { return m.replica != nil }

func (m *machine) start() {
	if m.running() {
		return
	}
	if m.disk == nil {
		m.disks++
		m.disk = &pb.StoredState{Id: fmt.Sprint(m.name(), m.disks)}
	}
	m.note("start %s", m.disk.GetId())
	stored := lease.Standing{Admitted: m.disk.GetAdmitted(), Roster: wire.DecodeRoster(m.disk.GetRoster())}
	m.member = lease.Boot(stored, lease.Entry{ID: m.disk.GetId(), Name: m.name()}, m.expect)
	m.replica = replica.New(m.disk.GetId(), m.disk, m)
	m.commit()
}

// stop is a crash and SIGTERM alike: they leave the same disk.
func (m *machine) stop() {
	if !m.running() {
		return
	}
	m.note("stop %s", m.disk.GetId())
	for _, other := range m.machines {
		m.unfollow(other)
		other.unfollow(m)
	}
	m.member, m.replica, m.standing, m.told, m.unstored = nil, nil, lease.Standing{}, lease.Standing{}, false
}

func (m *machine) loseDisk() {
	m.stop()
	m.note("lose %s", m.disk.GetId())
	m.disk, m.full, m.expect = nil, false, never
}

func (m *machine) forget(gone *machine) {
	m.note("%s forgets %s", m.name(), gone.name())
	m.member.Forget(gone.name())
	m.commit()
}

// commit follows every event, as Cluster's does.
func (m *machine) commit() {
	if standing := m.member.Standing(); !standing.Equal(m.standing) || m.unstored {
		m.standing = standing
		_ = m.Save()
	}
	standing := m.standing
	standing.Unstored = m.unstored
	m.replica.SetStanding(standing)
	_ = m.replica.Flush()
	if !standing.Equal(m.told) {
		m.told = standing
		m.Tell(m.standingNews())
	}
}

func (m *machine) standingNews() *pb.News {
	return &pb.News{Body: &pb.News_Standing{Standing: &pb.Standing{
		Admitted: m.told.Admitted, Roster: wire.EncodeEntries(m.told.Roster.Entries()), Unstored: m.told.Unstored,
	}}}
}

func (m *machine) Save() error {
	if m.unstored = m.full; m.full {
		return errFull
	}
	defer m.checkDisk(m.storedRecord())
	m.disk = &pb.StoredState{Id: m.disk.GetId(), Admitted: m.standing.Admitted, Roster: wire.EncodeEntries(m.standing.Roster.Entries())}
	m.replica.Fill(m.disk)
	m.checkEpoch(m.disk.GetElection().GetEpoch())
	return nil
}

func (m *machine) Tell(news *pb.News) {
	for _, s := range m.streams {
		if s != nil {
			s.news = append(s.news, news)
		}
	}
}

func (*machine) Apply(_, _ *pb.Record) {}

func (m *machine) Now() time.Time {
	m.clock++
	return time.Unix(m.clock, 0)
}

func (m *machine) reaches(other *machine) bool {
	return m.running() && other.running() && !m.cut[m.index][other.index]
}

// follow hears a peer's next news, opening the stream if need be, and reports whether there was any.
func (m *machine) follow(peer *machine) bool {
	if m == peer || !m.reaches(peer) {
		return false
	}
	if peer.streams[m.index] == nil {
		peer.streams[m.index] = &stream{append(peer.replica.Snapshot(), peer.standingNews())}
	}
	s, id := peer.streams[m.index], peer.disk.GetId()
	if len(s.news) == 0 {
		return false
	}
	news := s.news[0]
	s.news = s.news[1:]
	m.replica.Hear(id, news)
	if said := news.GetStanding(); said != nil {
		m.member.Hear(lease.Standing{ID: id, Admitted: said.GetAdmitted(), Roster: wire.DecodeRoster(said.GetRoster()), Unstored: said.GetUnstored()})
	}
	m.commit()
	return true
}

func (m *machine) unfollow(peer *machine) {
	if peer.streams[m.index] != nil {
		peer.streams[m.index] = nil
		m.replica.Lose(peer.disk.GetId())
	}
}

func (m *machine) tick() {
	if m.running() {
		m.replica.Tick()
		m.commit()
	}
}
