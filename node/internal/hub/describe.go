package hub

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// Own lists this node's hot keys, those that are only heavy, and the warm ones.
func (a *App) Own() (hot, heavy, warm []*pb.KeyCount) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	for key := range a.detector.Hot() {
		hot = append(hot, a.describe(now, key))
	}
	for key := range a.panel.Heavy() {
		heavy = append(heavy, a.describe(now, key))
	}
	for key := range a.detector.Warm() {
		warm = append(warm, a.describe(now, key))
	}
	return hot, heavy, warm
}

// Copies lists the wanted hot keys of the other nodes, whose counts this node does not know.
// It also returns how many keys are hot in the whole cluster.
func (a *App) Copies(wanted func(key string) bool) (copies []*pb.KeyCount, hot int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key := range a.copies {
		if wanted(key) {
			copies = append(copies, a.outline(key))
		}
	}
	return copies, len(a.watchers.hot)
}

// outline has what every node knows of a key.
func (a *App) outline(key string) *pb.KeyCount {
	rule := a.detector.Rules().Match(key)
	k := &pb.KeyCount{
		Owner: a.view.Node(a.view.Owner(key)).Name, Window: durationpb.New(rule.Window), Mode: wire.EncodeMode(rule.Mode), Limit: wire.EncodeLimit(rule.Limit),
		Threshold: rule.Threshold, WriteThreshold: uint32(rule.ThresholdOf(detector.Writes)), BytesThreshold: rule.ThresholdOf(detector.Bytes),
	}
	k.Key, k.KeyBytes = wire.Twin(key)
	if event := a.watchers.hot[key]; event != nil {
		k.Hot, k.HotFor = true, elapsed(event.GetSince().AsTime())
	}
	return k
}

func elapsed(since time.Time) *durationpb.Duration { return durationpb.New(max(0, time.Since(since))) }

// describe has what the key's owner knows.
func (a *App) describe(now time.Duration, key string) *pb.KeyCount {
	k, s, tracked := a.outline(key), a.detector.Status(now, key), a.episodes.Status(key)
	writes, bytes := a.panel.Read(now, detector.Writes, key), a.panel.Read(now, detector.Bytes, key)
	k.Count, k.Rate, k.Pinned = s.Count, s.Rate, s.Pinned
	k.Writes, k.WriteRate, k.Bytes, k.ByteRate = writes.Sum, writes.Rate, bytes.Sum, bytes.Rate
	k.Size, k.LocalRate, k.AdmittedRate, k.RefusedRate = tracked.Size, tracked.Local, tracked.Admitted, tracked.Refused
	peak := func(m detector.Measure) float64 { return a.episodes.Peak(now, m, key) }
	k.PeakRate, k.PeakWriteRate, k.PeakByteRate = peak(detector.Reads), peak(detector.Writes), peak(detector.Bytes)
	var last time.Duration
	for m, until := range a.panel.Earned(key) {
		if until > now {
			k.Reached, last = append(k.Reached, wire.EncodeMeasure(detector.Measure(m))), max(last, until)
		}
	}
	switch {
	case s.Hot && !s.Pinned:
		k.CoolsIn = durationpb.New(max(0, s.Until-now))
	case !s.Hot && last > now && !tracked.Start.IsZero():
		k.HotFor, k.CoolsIn = elapsed(tracked.Start), durationpb.New(last-now)
	}
	return k
}

// Explain says why one of this node's keys is or is not hot.
func (a *App) Explain(key string) *pb.ExplainResponse {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	s, k := a.detector.Status(now, key), a.describe(now, key)
	response := &pb.ExplainResponse{
		Hot: s.Hot, Reason: reason(s, now) + heaviness(k), Key: k,
		Evicting: s.Rule.Mode != detector.ModeIgnore && a.detector.Evicting(now, key),
		Rule:     wire.EncodeRule(*s.Rule), BuiltIn: s.Rule.IsBuiltIn(),
		Partition: uint32(ring.PartitionOf(ring.Hash(key))),
	}
	if readers := max(1, a.episodes.Status(key).Readers); writtenTooOften(k, readers) {
		response.WrittenTooOften = true
		response.Reason += fmt.Sprintf("; it is written too often to gain from a cache: with %d writes, a client would read each copy %.1f times",
			k.GetWrites(), float64(k.GetCount())/float64(k.GetWrites())/float64(readers))
	}
	if response.GetEvicting() {
		response.Reason += "; the count may be too low, because the app has filled its part of the table and its counts are being evicted (see --memory)"
	}
	return response
}

// writtenTooOften reports whether a copy would be read less than twice. Each write
// drops the copy of every client that reads the key.
func writtenTooOften(k *pb.KeyCount, readers int) bool {
	const fewest = 10 // writes that are more than chance
	return k.GetWrites() >= fewest && k.GetCount() < 2*k.GetWrites()*uint64(readers)
}

func reason(s detector.Status, now time.Duration) string {
	threshold := uint64(s.Rule.Threshold)
	reads := fmt.Sprintf("%d reads in the last %v", s.Count, s.Rule.Window)
	var text string
	switch {
	case s.Pinned:
		text = "it is pinned"
	case s.Rule.Mode == detector.ModeIgnore:
		text = "its rule's mode is ignore, so its reads are not counted"
	case s.Hot && s.Count >= threshold:
		text = fmt.Sprintf("%s reach the threshold of %d", reads, threshold)
	case s.Hot:
		text = fmt.Sprintf("it was at its threshold, and is held for another %v; it has had %s", max(0, s.Until-now).Round(100*time.Millisecond), reads)
	case s.Count >= threshold:
		text = fmt.Sprintf("%s reach the threshold of %d, but the app's hot set is full of hotter keys (see --max-hot-keys)", reads, threshold)
	default:
		text = fmt.Sprintf("%s are %d short of the threshold of %d", reads, threshold-s.Count, threshold)
	}
	if s.Hot && s.Rule.Mode == detector.ModeObserve {
		text += "; its rule's mode is observe, so clients neither cache nor limit it"
	}
	return text
}

func heaviness(k *pb.KeyCount) (text string) {
	add := func(m detector.Measure, sum, threshold uint64, spell func(uint64) string) {
		switch {
		case !slices.Contains(k.GetReached(), wire.EncodeMeasure(m)):
		case sum >= threshold:
			text += fmt.Sprintf("; it is heavy by %v, with %s against a threshold of %s", m, spell(sum), spell(threshold))
		default:
			text += fmt.Sprintf("; it is heavy by %v, as it reached the threshold of %s within its rule's hold", m, spell(threshold))
		}
	}
	add(detector.Writes, k.GetWrites(), uint64(k.GetWriteThreshold()), func(n uint64) string { return fmt.Sprint(n) })
	add(detector.Bytes, k.GetBytes(), k.GetBytesThreshold(), humanize.IBytes)
	return text
}
