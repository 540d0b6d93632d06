package episode

import "time"

const (
	slotsPerSecond = 10
	slotWidth      = time.Second / slotsPerSecond
)

// recent finds the most that was counted in any one second.
//
// Reports come in lumps, and two lumps that arrive close together are no peak. So
// each is spread back over the time in which it built up, which is at most a second.
// Only the older of the two seconds kept here is final.
type recent struct {
	newest  time.Duration                 // when slots[0] began
	highest float64                       // of the seconds that are final
	slots   [2*slotsPerSecond + 1]float32 // newest first
}

func (r *recent) advance(now time.Duration) {
	for steps := 0; now-r.newest >= slotWidth; steps++ {
		if steps == len(r.slots) {
			r.newest = now.Truncate(slotWidth)
			return
		}
		r.highest = max(r.highest, r.second(slotsPerSecond+1))
		copy(r.slots[1:], r.slots[:])
		r.slots[0], r.newest = 0, r.newest+slotWidth
	}
}

func (r *recent) second(from int) (sum float64) {
	for _, amount := range r.slots[from : from+slotsPerSecond] {
		sum += float64(amount)
	}
	return sum
}

func (r *recent) add(now time.Duration, amount float64, span time.Duration) {
	r.advance(now)
	room := max(0, now-r.newest)
	if span <= room {
		r.slots[0] += float32(amount)
		return
	}
	each := amount / float64(span)
	for i := 0; span > 0; i++ {
		part := min(room, span)
		r.slots[i] += float32(each * float64(part))
		span, room = span-part, slotWidth
	}
}

// lastSecond returns the amount of the second up to now.
func (r *recent) lastSecond(now time.Duration) float64 {
	r.advance(now)
	return r.second(0) + float64(r.slots[slotsPerSecond])
}

// raise makes the last second's amount at least that.
func (r *recent) raise(now time.Duration, amount float64) {
	r.add(now, max(0, amount-r.lastSecond(now)), time.Second)
}

// restart forgets all but the last second.
func (r *recent) restart(now time.Duration) {
	r.advance(now)
	clear(r.slots[slotsPerSecond+1:])
	r.highest = 0
}

func (r *recent) peak(now time.Duration) float64 {
	r.advance(now)
	peak := r.highest
	for from := range slotsPerSecond + 2 {
		peak = max(peak, r.second(from))
	}
	return peak
}
