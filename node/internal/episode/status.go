package episode

import (
	"math"
	"time"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// onsetClients is how many clients the news of a hot key names.
const onsetClients = 3

// Status is what a tracker knows of a key. It is zero for one that is not followed.
type Status struct {
	// Start is that of the running episode, and HotSince when its reads made the key hot.
	Start, HotSince time.Time
	Size            uint32
	// Readers is how many clients are known to read it.
	Readers int
	// Each is for a second.
	Local, Admitted, Refused float64
}

// Status describes any key.
func (t *Tracker) Status(key string) Status {
	a := t.keys[key]
	if a == nil {
		return Status{}
	}
	s := Status{Size: a.size, Readers: a.clients.readers(), Local: a.local.rate, Admitted: a.admitted.rate, Refused: a.refused.rate}
	if a.run != nil {
		s.Start = time.UnixMilli(a.run.start)
	}
	if a.run != nil && a.run.hot {
		s.HotSince = time.UnixMilli(a.run.hotSince)
	}
	return s
}

// Peak returns the most in any one second of this node's stint, or 0 if the key has none running.
func (t *Tracker) Peak(now time.Duration, m detector.Measure, key string) float64 {
	if a := t.keys[key]; a != nil && a.run != nil {
		return math.Round(a.peak(now, m))
	}
	return 0
}

// Onset returns the reads a second of a key that has just turned hot, and its busiest clients.
func (t *Tracker) Onset(now time.Duration, key string) (rate float64, clients []*pb.ClientCount) {
	if a := t.keys[key]; a != nil {
		return a.recent[detector.Reads].lastSecond(now), a.clients.busiest(onsetClients)
	}
	return t.Panel.Read(now, detector.Reads, key).LastSecond, nil
}
