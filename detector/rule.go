package detector

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Bounds on keys and rules.
const (
	MaxKeyLen = 4096
	MaxRules  = 1000
	MinWindow = 100 * time.Millisecond
	MaxWindow = 24 * time.Hour
	MaxHold   = 30 * 24 * time.Hour
	// MaxBytesThreshold is more than any key is read in a window.
	MaxBytesThreshold = 1 << 50
)

// The built-in rule, which also supplies the fields that a rule omits.
const (
	DefaultThreshold = 1000
	DefaultWindow    = 10 * time.Second
	DefaultHold      = time.Minute
	// DefaultBytesThreshold is in bytes read within a window.
	DefaultBytesThreshold = 64 << 20
)

// Countable reports whether a key can be counted.
func Countable(key string) bool { return key != "" && len(key) <= MaxKeyLen }

// CheckKey reports why a key cannot be counted, if it cannot.
func CheckKey(key string) error {
	switch {
	case key == "":
		return errors.New("the key is empty")
	case len(key) > MaxKeyLen:
		return fmt.Errorf("the key has %d bytes; the limit is %d", len(key), MaxKeyLen)
	}
	return nil
}

// Mode says what is done about the keys of a rule.
type Mode uint8

// The modes.
const (
	ModeCache   Mode = iota // detect, cache and limit
	ModeObserve             // detect, but neither cache nor limit
	ModeIgnore              // do not count
)

func (m Mode) String() string {
	switch m {
	case ModeCache:
		return "cache"
	case ModeObserve:
		return "observe"
	case ModeIgnore:
		return "ignore"
	}
	return fmt.Sprintf("Mode(%d)", uint8(m))
}

// Limit is what the whole fleet admits for one hot key. The zero value is no limit.
type Limit struct {
	Count uint32        // calls in each Per
	Per   time.Duration // default: a second
	Burst uint32        // calls at once; default: one second's worth, at least 1
}

// PerSecond returns the limit as a rate.
func (l Limit) PerSecond() float64 { return float64(l.Count) / l.Per.Seconds() }

func (l Limit) within(d time.Duration) float64 { return float64(l.Count) * float64(d) / float64(l.Per) }

// Rule says when keys turn hot. Zero fields take their defaults.
type Rule struct {
	// Key matches one key and Prefix many. With neither, the rule replaces the built-in one.
	Key, Prefix string
	// A key turns hot at Threshold reads within Window.
	Threshold uint32
	Window    time.Duration
	// Hold is how long a key stays hot after it was last at the threshold.
	Hold  time.Duration
	Mode  Mode
	Limit Limit
	// A key turns heavy at WriteThreshold writes, or BytesThreshold bytes read, within
	// Window. It is then listed, but not hot. Compile leaves zeros here: use ThresholdOf.
	WriteThreshold uint32
	BytesThreshold uint64
}

// ThresholdOf returns the threshold of a measure. By default that of writes is
// Threshold, and that of bytes DefaultBytesThreshold.
func (r *Rule) ThresholdOf(m Measure) uint64 {
	switch m {
	case Writes:
		return uint64(cmp.Or(r.WriteThreshold, r.Threshold))
	case Bytes:
		return cmp.Or(r.BytesThreshold, DefaultBytesThreshold)
	default:
		return uint64(r.Threshold)
	}
}

// Large reports whether reads of a value of that size can make a key heavy before
// they make it hot. Clients report the bytes of other values only for hot keys.
func (r *Rule) Large(size uint32) bool {
	return uint64(size)*uint64(r.Threshold) >= r.ThresholdOf(Bytes)
}

// Selector names the keys of the rule, such as `prefix "product:"`.
// No two rules of an app have the same one.
func (r Rule) Selector() string {
	if r.Key != "" {
		return fmt.Sprintf("key %q", r.Key)
	}
	return fmt.Sprintf("prefix %q", r.Prefix)
}

// RuleError says which field of which rule is wrong.
type RuleError struct {
	Index   int    // the rule's place in its list, from 0
	Field   string // as a rules file spells it
	Problem string
}

func (e *RuleError) Error() string {
	return fmt.Sprintf("rule %d: %s: %s", e.Index+1, e.Field, e.Problem)
}

func (r Rule) withDefaults() Rule {
	if r.Limit.Count > 0 {
		r.Limit.Per = cmp.Or(r.Limit.Per, time.Second)
		r.Limit.Burst = cmp.Or(r.Limit.Burst, uint32(max(1, min(r.Limit.PerSecond(), float64(r.Limit.Count)))))
		r.Window = cmp.Or(r.Window, max(DefaultWindow, r.Limit.Per))
		r.Threshold = cmp.Or(r.Threshold, uint32(max(1, min(DefaultThreshold, r.Limit.within(r.Window)))))
	}
	r.Threshold = cmp.Or(r.Threshold, DefaultThreshold)
	r.Window = cmp.Or(r.Window, DefaultWindow)
	r.Hold = cmp.Or(r.Hold, DefaultHold)
	return r
}

// fault returns the first wrong field of a rule that has its defaults, or "".
func (r Rule) fault() (field, problem string) {
	limited := r.Limit.Count > 0
	switch {
	case r.Key != "" && r.Prefix != "":
		return "key", "a rule has a key or a prefix, not both"
	case len(r.Key) > MaxKeyLen:
		return "key", fmt.Sprintf("longer than %d bytes", MaxKeyLen)
	case len(r.Prefix) > MaxKeyLen:
		return "prefix", fmt.Sprintf("longer than %d bytes", MaxKeyLen)
	case limited && (r.Limit.Per < time.Millisecond || r.Limit.Per > MaxWindow):
		return "limit", fmt.Sprintf("its period %v is not between 1ms and 24h", r.Limit.Per)
	case r.Window < MinWindow || r.Window > MaxWindow:
		return "window", fmt.Sprintf("%v is not between 100ms and 24h", r.Window)
	case r.Window%(buckets*time.Millisecond) != 0:
		return "window", fmt.Sprintf("%v is not a multiple of 10ms", r.Window)
	case r.Hold < 0 || r.Hold > MaxHold:
		return "hold", fmt.Sprintf("%v is not between 0 and 720h", r.Hold)
	case r.BytesThreshold > MaxBytesThreshold:
		return "bytes_threshold", "more than 1 PiB"
	case r.Mode > ModeIgnore:
		return "mode", "not cache, observe or ignore"
	case !limited && r.Limit.Burst > 0:
		return "burst", "there is no limit for it to belong to"
	case !limited && r.Limit.Per != 0:
		return "limit", "must be at least 1"
	case limited && float64(r.Threshold) > r.Limit.within(r.Window):
		return "threshold", fmt.Sprintf("%d is more than the %.6g calls that the limit admits in %v, and a limit applies only once a key is hot; lower the threshold or lengthen the window",
			r.Threshold, r.Limit.within(r.Window), r.Window)
	}
	return "", ""
}
