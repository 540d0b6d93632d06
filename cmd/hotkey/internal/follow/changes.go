package follow

import (
	"maps"
	"slices"
)

const (
	// MaxBytes caps one set of changes, at about 100,000 short keys.
	MaxBytes     = 8 << 20
	nameOverhead = 64
	// maxPrefixes caps those of one map. Each scans a Redis tier, as all of the map does.
	maxPrefixes = 32
)

// Changes is a set of keys and prefixes to invalidate. It never takes more than
// MaxBytes: a map that has too many is swept, which covers all its keys. The
// zero value is empty.
type Changes struct {
	parts map[*Map]*part
	bytes int
}

// part is the changes of one map.
type part struct {
	names map[string]struct{} // nil once the map is swept
	bytes int
}

func (p *part) swept() bool { return p.names == nil }

// Add adds the key of one version of a row. If the row lacks a value, it sweeps the map.
func (c *Changes) Add(m *Map, row Row) {
	if p := c.parts[m]; p != nil && p.swept() {
		return
	}
	switch name, kind := m.name(row); kind {
	case Text:
		c.addName(m, name)
	case Unknown:
		c.Sweep(m)
	}
}

// Sweep adds every key that some maps can make.
func (c *Changes) Sweep(swept ...*Map) {
	for _, m := range swept {
		if len(m.fields) == 0 {
			c.partOf(m).names[m.head] = struct{}{}
			continue
		}
		p := c.partOf(m)
		c.bytes -= p.bytes
		*p = part{}
	}
}

// Shrink sweeps every map that has changes, after which they take next to no memory.
func (c *Changes) Shrink() { c.Sweep(slices.Collect(maps.Keys(c.parts))...) }

// Empty reports that there is nothing to invalidate.
func (c *Changes) Empty() bool { return len(c.parts) == 0 }

// Bytes returns about how much memory the keys and prefixes take.
func (c *Changes) Bytes() int { return c.bytes }

func (c *Changes) partOf(m *Map) *part {
	if c.parts == nil {
		c.parts = map[*Map]*part{}
	}
	if c.parts[m] == nil {
		c.parts[m] = &part{names: map[string]struct{}{}}
	}
	return c.parts[m]
}

func (c *Changes) addName(m *Map, name string) {
	p := c.partOf(m)
	if _, known := p.names[name]; known || p.swept() {
		return
	}
	if p.names[name] = struct{}{}; len(m.fields) == 0 { // its one name cannot be swept away
		return
	}
	p.bytes += len(name) + nameOverhead
	c.bytes += len(name) + nameOverhead
	if m.prefix && len(p.names) > maxPrefixes {
		c.Sweep(m)
	}
	if c.bytes > MaxBytes {
		c.Sweep(slices.MaxFunc(slices.Collect(maps.Keys(c.parts)), func(a, b *Map) int { return c.parts[a].bytes - c.parts[b].bytes }))
	}
}

func (c *Changes) merge(m *Map, p *part) {
	if p.swept() {
		c.Sweep(m)
	}
	for name := range p.names {
		c.addName(m, name)
	}
}

// Batch is changes as the cluster takes them.
type Batch struct {
	Keys, Prefixes []string
	// WithRows are the prefixes that stand in for keys, which Bloom filters would have learnt of.
	WithRows []string
}

// Batch lists the changes, in no order.
func (c *Changes) Batch() (b Batch) {
	for m, p := range c.parts {
		switch {
		case p.swept() && m.prefix:
			b.Prefixes = append(b.Prefixes, m.head)
		case p.swept():
			b.WithRows = append(b.WithRows, m.head)
		case m.prefix:
			b.Prefixes = slices.AppendSeq(b.Prefixes, maps.Keys(p.names))
		default:
			b.Keys = slices.AppendSeq(b.Keys, maps.Keys(p.names))
		}
	}
	return b
}
