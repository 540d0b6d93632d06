package store

// When only hot keys are left, the least read of this many goes.
const evictionSample = 64

// keep gives an entry a value, and then restores the caps.
func (s *Store[V]) keep(e *entry[V], v *value[V]) {
	if s.bytes+v.Weight > s.config.MaxBytes && s.len() < s.config.MaxEntries/100 {
		s.config.OnCramped()
	}
	if v.Weight > s.config.MaxBytes {
		v = nil // it would push out everything else, and still not fit
	} else if v.Life != nil && v.Life.Ends <= s.config.Clock.Now() {
		v = nil
	}
	if s.setValue(e, v); e.hold.Granted() {
		e.served.Store(v)
	} else {
		e.served.Store(nil)
	}
	for s.len() > s.config.MaxEntries || s.bytes > s.config.MaxBytes {
		victim := s.cold.Victim(s.config.MaxBytes)
		if victim == nil {
			victim = s.coolest(e)
		}
		if s.setValue(victim, nil); victim != e {
			s.tidy(victim)
		}
	}
}

// coolest returns a hot entry that is read little, which may be the newcomer.
func (s *Store[V]) coolest(newcomer *entry[V]) (victim *entry[V]) {
	if _, held := s.hot[newcomer]; held {
		victim = newcomer
	}
	sampled := 0
	for e := range s.hot {
		if victim == nil || e.rate() < victim.rate() {
			victim = e
		}
		if sampled++; sampled == evictionSample {
			break
		}
	}
	return victim
}

func (e *entry[V]) rate() float64 { return e.meter.Load().Rate() }

// hasRoomFor reports whether the value of a hot key would be likely to stay.
func (s *Store[V]) hasRoomFor(e *entry[V]) bool {
	if len(s.hot) == 0 || s.cold.Len() > 0 {
		return true
	}
	full := len(s.hot) >= s.config.MaxEntries || s.bytes+s.bytes/int64(len(s.hot)) > s.config.MaxBytes
	return !full || s.coolest(nil).rate() < e.rate()
}
