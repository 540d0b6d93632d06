package episode

import "time"

const (
	maxSteps = 60
	// A curve begins this long before its episode.
	curveLead = time.Second
	// With this many halvings a curve spans more than a century.
	maxHalvings = 26
)

// curve sums amounts in steps of 2^halvings seconds. When it runs out of steps, each two become one.
type curve struct {
	sums     []float64
	halvings uint32
}

func (c *curve) step() time.Duration { return time.Second << c.halvings }

// reach makes the steps long enough for a time to fall in one.
func (c *curve) reach(at time.Duration) {
	for at>>c.halvings >= maxSteps*time.Second && c.halvings < maxHalvings {
		for i, sum := range c.sums {
			c.sums[i] = 0
			c.sums[i/2] += sum
		}
		c.sums, c.halvings = c.sums[:(len(c.sums)+1)/2], c.halvings+1
	}
}

// add counts an amount at a time since the curve began.
func (c *curve) add(at time.Duration, amount float64) {
	if amount == 0 {
		return
	}
	c.reach(at)
	i := int(min(max(0, at>>c.halvings/time.Second), maxSteps-1))
	for len(c.sums) <= i {
		c.sums = append(c.sums, 0)
	}
	c.sums[i] += amount
}

func (c *curve) whole() []uint64 {
	sums := make([]uint64, len(c.sums))
	for i, sum := range c.sums {
		sums[i] = whole(sum)
	}
	return sums
}

// rates returns the mean rate in each step up to length, or nil if the curve is empty.
func (c *curve) rates(length time.Duration) []float32 {
	if len(c.sums) == 0 {
		return nil
	}
	rates := make([]float32, min(length/c.step()+1, maxSteps))
	for i, sum := range c.sums[:min(len(c.sums), len(rates))] {
		// The last step may have only begun.
		span := min(max(length-time.Duration(i)*c.step(), time.Second), c.step())
		rates[i] = float32(sum / span.Seconds())
	}
	return rates
}
