package client

import "github.com/hotkey/hotkey/detector"

// Rule says when keys turn hot, in standalone mode and in tests. Its fields are
// those of [detector.Rule], and each may be left out:
//
//	client.Rule{
//		Prefix:    "product:",       // or Key, for one key; with neither, all keys
//		Threshold: 1000,             // reads that make a key hot
//		Window:    10 * time.Second, // within this time
//		Hold:      time.Minute,      // how long it then stays hot
//		Mode:      client.ModeCache,
//		Limit:     client.Limit{Count: 500, Per: time.Second},
//	}
type Rule = detector.Rule

// Limit is what the whole fleet admits for one hot key. Its fields are those of
// [detector.Limit], and its zero value is no limit:
//
//	client.Limit{
//		Count: 500,         // calls
//		Per:   time.Second, // in this time
//		Burst: 500,         // calls at once; by default, one second's worth
//	}
type Limit = detector.Limit

// Mode says what is done about the keys of a rule.
type Mode = detector.Mode

// The modes.
const (
	ModeCache   = detector.ModeCache   // detect, cache and limit
	ModeObserve = detector.ModeObserve // detect, but neither cache nor limit
	ModeIgnore  = detector.ModeIgnore  // neither count nor cache
)
