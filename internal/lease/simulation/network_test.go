package simulation

import "time"

// network counts the faults that are in force from one host to another.
type network struct {
	cut, slow [hosts][hosts]int
	unseen    [hosts][hosts]int // cut, though gossip gets round it
}

func (w *world) latency(from, to int) time.Duration {
	switch {
	case w.slow[from][to] > 0:
		return w.upTo(3 * time.Second)
	case w.chance(0.1):
		return w.upTo(150 * ms)
	}
	return w.upTo(5 * ms)
}

// stream is one direction of a connection. Like TCP it keeps order, holds
// messages through a partition or a pause, and loses only its tail.
type stream struct {
	from, to *process
	queue    []message
	broken   bool
	// The chance that this stream alone holds a message back a little longer.
	congestion float64
}

type message struct {
	due     time.Duration
	receive func()
}

// call sends one message on a connection of its own.
func call(from, to *process, receive func()) { (&stream{from: from, to: to}).send(receive) }

func (s *stream) send(receive func()) {
	delay := s.from.latency(s.from.host, s.to.host)
	s.queue = append(s.queue, message{s.from.now + delay, receive})
	if len(s.queue) == 1 {
		s.from.after(delay, s.deliver)
	}
}

func (s *stream) deliver() {
	w := s.from.world
	if s.to.dead || s.from.dead && w.chance(0.3) {
		s.broken = true
	}
	switch {
	case s.broken:
		s.queue = nil
	case w.cut[s.from.host][s.to.host]+w.unseen[s.from.host][s.to.host] > 0, s.to.paused(),
		s.congestion > 0 && w.chance(s.congestion):
		w.after(w.upTo(500*ms), s.deliver)
	default:
		next := s.queue[0]
		if s.queue = s.queue[1:]; len(s.queue) > 0 {
			w.after(max(0, s.queue[0].due-w.now), s.deliver)
		}
		next.receive()
	}
}
