package tune

import (
	"cmp"
	"slices"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/rulesfile"
)

const (
	worthwhile = 0.01 // the least share of reads that a recommended rule saves
	nearBest   = 0.9  // how much of the best saving it keeps

	keepHot, keepAll = "hot", "all"
)

// Report is the outcome of Run. String gives it as text, and it marshals as JSON.
type Report struct {
	Reads        int64     `json:"reads"`
	Writes       int64     `json:"writes,omitempty"`
	Span         Duration  `json:"span"`
	AssumedRate  int       `json:"assumed_rate,omitempty"`  // set if the trace has no times
	WholeSeconds bool      `json:"whole_seconds,omitempty"` // its times have no fractions
	Late         int64     `json:"late,omitempty"`          // reads and writes left out for being far out of order
	Evicted      uint64    `json:"evicted,omitempty"`       // low counts dropped from full tables
	Clients      int       `json:"clients"`
	TTL          Duration  `json:"ttl"`
	Hold         Duration  `json:"hold"`
	Keep         string    `json:"keep"`               // what Results assume: "hot" or "all"
	MaxEntries   int       `json:"max_entries"`        // of a client that keeps all
	KeepAll      *Baseline `json:"keep_all,omitempty"` // nil if there are too many clients to follow
	Results      []Result  `json:"results"`
	// Recommended is nil if no rule is worth its loads. Rules then has no rules,
	// which leaves the built-in one.
	Recommended *Result `json:"recommended"`
	Rules       string  `json:"rules"` // a rules file
}

// Baseline is what keeping every key would have done, had none been hot.
type Baseline struct {
	SavedShare float64 `json:"saved_share"`
	OneKeyIn   int64   `json:"one_key_in"` // above 1, the share comes from a sample of the keys
}

// Result is what one rule would have done. Shares are of all reads, with 1 for all.
type Result struct {
	Threshold   uint32     `json:"threshold"`
	Window      Duration   `json:"window"`
	HotKeys     int        `json:"hot_keys"`                // keys that were ever hot
	MoreHotKeys bool       `json:"more_hot_keys,omitempty"` // too many to keep; HotKeys and Top cover the first
	CacheSize   int        `json:"cache_size"`              // the most that were hot at once
	AtCap       bool       `json:"at_cap,omitempty"`        // CacheSize reached Options.MaxKeys
	LocalReads  int64      `json:"local_reads"`             // reads of keys that were hot, or cold and kept
	LocalShare  float64    `json:"local_share"`
	Loads       int64      `json:"loads"`       // fills and reloads, by all clients
	SavedShare  float64    `json:"saved_share"` // local reads less loads; may be negative
	Top         []KeyReads `json:"top"`
	// WriteHeavy keys are written too often to be worth caching, and are not in Top.
	WriteHeavy []KeyReads `json:"write_heavy,omitempty"`

	rules *detector.Rules
}

// KeyReads is a hot key, in KeyBytes if it is not UTF-8.
type KeyReads struct {
	Key        string `json:"key,omitempty"`
	KeyBytes   []byte `json:"key_bytes,omitempty"`
	LocalReads int64  `json:"local_reads"`
}

func (k KeyReads) raw() string { return k.Key + string(k.KeyBytes) }

// Duration is spelt as in a rules file, in JSON too.
type Duration time.Duration

func (d Duration) String() string { return rulesfile.FormatDuration(time.Duration(d)) }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// recommend picks the smallest cache that saves nearly as much as the best. Where
// every key is kept, only what a rule adds to that counts.
func (r *Report) recommend(app string) (err error) {
	file := rulesfile.File{App: app, Rules: detector.BuiltIn()}
	var floor float64
	if r.Keep == keepAll {
		floor = r.KeepAll.SavedShare
	}
	best := slices.MaxFunc(r.Results, func(a, b Result) int { return cmp.Compare(a.SavedShare, b.SavedShare) })
	good := slices.DeleteFunc(slices.Clone(r.Results), func(result Result) bool {
		return result.SavedShare-floor < max(worthwhile, nearBest*(best.SavedShare-floor))
	})
	if len(good) > 0 {
		choice := slices.MinFunc(good, func(a, b Result) int {
			return cmp.Or(cmp.Compare(a.CacheSize, b.CacheSize), cmp.Compare(b.SavedShare, a.SavedShare), cmp.Compare(b.Threshold, a.Threshold))
		})
		r.Recommended = &choice
		if file.Rules, err = choice.withExceptions(); err != nil {
			return err
		}
	}
	r.Rules = rulesfile.Format(file)
	return nil
}

// withExceptions returns the rule that was tried, and one that only observes each write-heavy key.
func (r Result) withExceptions() (*detector.Rules, error) {
	rules := slices.Clone(r.rules.List())
	for _, heavy := range r.WriteHeavy {
		rule := rules[0]
		rule.Prefix, rule.Key, rule.Mode = "", heavy.raw(), detector.ModeObserve
		rules = append(rules, rule)
	}
	return detector.Compile(rules)
}
