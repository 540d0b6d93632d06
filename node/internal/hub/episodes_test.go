package hub

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/episode"
	"github.com/hotkey/hotkey/node/internal/fair"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// shop is one app on a running hub, in fake time, with all that the hub has stored of it.
type shop struct {
	*App
	t      *testing.T
	mu     sync.Mutex
	stored map[episode.ID]*pb.StoredEpisode
}

func withShop(t *testing.T, test func(*testing.T, *shop)) {
	synctest.Test(t, func(t *testing.T) {
		h := servingHub()
		s := &shop{App: openApp(t, h, "shop"), t: t, stored: map[episode.ID]*pb.StoredEpisode{}}
		h.config.Store = func(app string, checkpoints []*pb.StoredEpisode) {
			s.mu.Lock()
			defer s.mu.Unlock()
			for _, e := range checkpoints {
				if app == "shop" {
					s.stored[episode.IDOf(e)] = episode.Merge(s.stored[episode.IDOf(e)], e)
				}
			}
		}
		go h.Run(t.Context())
		time.Sleep(1234 * time.Millisecond) // off every boundary
		test(t, s)
	})
}

func (s *shop) read(client, key string, count uint32) {
	s.Count(episode.Named(client), []detector.Access{{Key: key, Count: count}})
}

func (s *shop) use(client string, usage detector.Usage) {
	s.Use(episode.Named(client), []detector.Usage{usage})
}

// during calls do at that interval, for that long.
func during(length, every time.Duration, do func()) {
	for range length / every {
		do()
		time.Sleep(every)
	}
}

// episodes returns what has been stored, latest first.
func (s *shop) episodes() (all []*pb.Episode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := episode.Query{Before: episode.Latest, Size: len(s.stored)}
	for _, e := range episode.Select(q, s.stored, func(e *pb.StoredEpisode) *pb.StoredEpisode { return e }).GetEpisodes() {
		all = append(all, episode.Present(e, time.Now()))
	}
	return all
}

func (s *shop) only() *pb.Episode {
	s.t.Helper()
	all := s.episodes()
	require.Len(s.t, all, 1)
	return all[0]
}

func (s *shop) configure(pins []*pb.KeyPin, rules ...detector.Rule) {
	compiled, err := detector.Compile(rules)
	require.NoError(s.t, err)
	require.NoError(s.t, s.hub.Configure("shop", &pb.RuleSet{Rules: wire.EncodeRules(compiled)}, pins))
}

func (s *shop) giveKeysTo(owner string) {
	s.hub.SetView("self", &lease.View{Owners: []string{owner}, Table: ring.Place([]string{owner})}, true)
}

const tenth = 100 * time.Millisecond

func TestAnEpisodeTellsTheStoryOfASale(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		var reads uint64
		var start time.Time
		shoppers := func(perTenth uint32) func() {
			return func() {
				s.read("web-1", "product:42", perTenth/4)
				s.read("web-2", "product:42", perTenth-perTenth/4)
				if reads += uint64(perTenth); start.IsZero() && s.Explain("product:42").GetHot() {
					start = time.Now()
				}
			}
		}
		during(5*time.Second, tenth, shoppers(4))
		during(10*time.Second, tenth, shoppers(200))
		require.Nil(t, s.only().GetEnd())
		require.InEpsilon(t, 2000, s.only().GetPeakRate(), 0.1, "a running episode shows the same")
		during(2*time.Second, tenth, shoppers(800))
		s.use("web-2", detector.Usage{Key: "product:42", Size: 300, Bytes: 3000, Local: 7, Admitted: 5, Refused: 2})
		during(10*time.Second, tenth, shoppers(200))
		over := time.Now()
		during(time.Minute, tenth, shoppers(4)) // far under half the threshold, but within the hold
		time.Sleep(time.Minute)

		e := s.only()
		require.Equal(t, "product:42", e.GetKey())
		require.WithinDuration(t, start, e.GetStart().AsTime(), time.Millisecond)
		require.WithinDuration(t, over.Add(detector.DefaultWindow+detector.DefaultHold), e.GetEnd().AsTime(), 2*time.Second)
		require.Equal(t, reads, e.GetReads())
		require.InEpsilon(t, 8000, e.GetPeakRate(), 0.02)
		require.Equal(t, []pb.Measure{pb.Measure_MEASURE_READS}, e.GetReached())
		require.Equal(t, []uint64{300, 3000, 7, 5, 2}, []uint64{uint64(e.GetSize()), e.GetBytes(), e.GetLocalReads(), e.GetAdmitted(), e.GetRefused()})
		require.EqualValues(t, detector.DefaultThreshold, e.GetRule().GetThreshold())
		require.Equal(t, "web-2", e.GetClients()[0].GetName())
		require.InEpsilon(t, reads*3/4, e.GetClients()[0].GetReads(), 0.02)

		curve := e.GetCurve()
		require.Equal(t, 2*time.Second, curve.GetStep().AsDuration())
		require.Len(t, curve.GetReads(), int(e.GetEnd().AsTime().Sub(curve.GetStart().AsTime())/(2*time.Second))+1)
		require.InEpsilon(t, 2000, curve.GetReads()[2], 0.01)
		require.InEpsilon(t, 40, curve.GetReads()[20], 0.01)
		require.Empty(t, curve.GetWrites())

		s.read("web-1", "product:42", 1000)
		time.Sleep(time.Second)
		require.Len(t, s.episodes(), 2, "each period is a record of its own")
		require.EqualValues(t, 1000, s.episodes()[0].GetReads())
	})
}

func TestThePeakDoesNotDependOnHowReportsAreCutUp(t *testing.T) {
	for _, every := range []time.Duration{10 * time.Millisecond, tenth, 250 * time.Millisecond, 500 * time.Millisecond, time.Second} {
		for _, rate := range []float64{200, 600, 5000} {
			withShop(t, func(t *testing.T, s *shop) {
				for i := range 20 * time.Second / every {
					s.read("web-1", "k", uint32(rate*every.Seconds()))
					time.Sleep(every + every/20*(i%3-1))
				}
				require.InEpsilon(t, rate, s.only().GetPeakRate(), 0.1, "%v a second, every %v", rate, every)
			})
		}
	}
}

func TestABurstIsItsOwnPeak(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		during(300*time.Millisecond, 10*time.Millisecond, func() { s.read("web-1", "k", 50) })
		time.Sleep(5 * time.Second)
		require.EqualValues(t, 1500, s.only().GetReads())
		require.InEpsilon(t, 1500, s.only().GetPeakRate(), 0.2)
	})
}

func TestReportsThatRaceToTheThresholdCountOnce(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		// Two links have counted, and the later one gets the app's lock first.
		now := s.now()
		earlier := s.detector.Count(now, []detector.Access{{Key: "k", Count: 900}}, nil)
		s.read("web-2", "k", 200)
		s.App.mu.Lock()
		s.App.episodes.Reads(now, episode.Named("web-1"), earlier)
		s.App.mu.Unlock()
		s.read("web-2", "k", 1)
		time.Sleep(time.Second)
		require.EqualValues(t, 1101, s.only().GetReads())
		require.Equal(t, "web-1", s.only().GetClients()[0].GetName())
	})
}

func TestTheBusiestOfAThousandClientsIsNamed(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		during(time.Second, tenth, func() {
			for i := range 1000 {
				if s.read(fmt.Sprint("web-", i), "k", 10); i == 500 {
					s.read("crawler", "k", 300)
				}
			}
		})
		time.Sleep(time.Second)
		clients := s.only().GetClients()
		require.Len(t, clients, 10)
		require.Equal(t, "crawler", clients[0].GetName())
		require.LessOrEqual(t, clients[0].GetReads(), uint64(3000))
	})
}

func TestWritesAndBytesAreRecordedButMakeNothingHot(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		during(2400*time.Millisecond, tenth, func() { s.use("checkout", detector.Usage{Key: "stock", Writes: 100}) })
		s.read("resizer", "image", 150)
		s.use("resizer", detector.Usage{Key: "image", Size: 1 << 20, Bytes: 150 << 20})
		s.read("resizer", "image", 3)
		s.use("checkout", detector.Usage{Key: "quiet", Writes: 999, Size: 1 << 20, Bytes: 63 << 20})
		time.Sleep(time.Second)

		hot, heavy, warm := s.Own()
		require.Empty(t, hot)
		require.Empty(t, warm)
		require.Empty(t, s.Events())
		require.Len(t, heavy, 2)
		require.Len(t, s.episodes(), 2)
		image, stock := s.episodes()[0], s.episodes()[1]
		require.Equal(t, []pb.Measure{pb.Measure_MEASURE_WRITES}, stock.GetReached())
		require.EqualValues(t, 2400, stock.GetWrites())
		require.InEpsilon(t, 1000, stock.GetPeakWriteRate(), 0.1)
		require.Equal(t, "checkout", stock.GetClients()[0].GetName())
		require.Equal(t, []pb.Measure{pb.Measure_MEASURE_BYTES}, image.GetReached())
		require.Equal(t, []uint64{153, 150 << 20, 1 << 20}, []uint64{image.GetReads(), image.GetBytes(), uint64(image.GetSize())})
		require.EqualValues(t, 153, image.GetClients()[0].GetReads())
		require.Equal(t, [3]float64{0, 2.4, 150.0 / 64}, s.hub.Stats().Apps[0].Episodes.Excess)

		explained := s.Explain("stock")
		require.True(t, explained.GetWrittenTooOften())
		require.Contains(t, explained.GetReason(), "heavy by writes, with 2400 against a threshold of 1000; it is written too often to gain from a cache")
		require.False(t, s.Explain("image").GetWrittenTooOften())
		require.Contains(t, s.Explain("image").GetReason(), "heavy by bytes, with 150 MiB against a threshold of 64 MiB")

		time.Sleep(2 * time.Minute)
		_, heavy, _ = s.Own()
		require.Empty(t, heavy)
		require.NotNil(t, s.episodes()[1].GetEnd())
		places, _ := s.hub.tracked.Used()
		require.Zero(t, places)
	})
}

func TestAWriteCostsEveryReaderItsCopy(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		s.read("web-0", "k", 1000)
		s.use("admin", detector.Usage{Key: "k", Writes: 100})
		require.False(t, s.Explain("k").GetWrittenTooOften())
		for i := range 10 {
			s.read(fmt.Sprint("web-", i), "k", 10)
		}
		require.Contains(t, s.Explain("k").GetReason(), "a client would read each copy 1.1 times")
	})
}

func TestRulesSetBothThresholds(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		s.use("web", detector.Usage{Key: "huge", Bytes: 63 << 20})
		s.configure(nil, detector.Rule{Prefix: "low", WriteThreshold: 5, BytesThreshold: 100},
			detector.Rule{Prefix: "huge", BytesThreshold: 1 << 40}, detector.Rule{Prefix: "secret", Mode: detector.ModeIgnore})
		for _, usage := range []detector.Usage{
			{Key: "low-writes", Writes: 5}, {Key: "low-bytes", Bytes: 100}, {Key: "low-neither", Writes: 4, Bytes: 99},
			{Key: "huge", Bytes: 900 << 30}, {Key: "huge-enough", Bytes: 1 << 40}, {Key: "secret", Writes: 1e6, Bytes: 1e12},
		} {
			s.use("web", usage)
		}
		time.Sleep(time.Second)
		var keys []string
		for _, e := range s.episodes() {
			keys = append(keys, e.GetKey())
		}
		require.ElementsMatch(t, []string{"low-writes", "low-bytes", "huge-enough"}, keys)
	})
}

func TestPinsCrowdOutNeitherEpisodesNorEvents(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		s.read("web", "viral", 1000)
		pins := make([]*pb.KeyPin, 1000)
		for i := range pins {
			pins[i] = &pb.KeyPin{Key: fmt.Sprint("pin-", i), Start: timestamppb.Now()}
		}
		time.Sleep(time.Second)
		s.configure(pins)
		s.read("web", "pin-1", 999)
		time.Sleep(time.Second)
		require.Equal(t, "viral", s.only().GetKey())
		require.Len(t, s.Events(), maxEvents)
		require.Equal(t, "viral", s.Events()[maxEvents-1].GetKey())

		s.read("web", "pin-1", 1)
		time.Sleep(2 * time.Minute)
		require.Len(t, s.episodes(), 2)
		require.Equal(t, "pin-1", s.episodes()[0].GetKey())
		require.NotNil(t, s.episodes()[0].GetEnd(), "it ends though the pin goes on")
	})
}

func TestAKeyThatComesBackKeepsItsStartAndCountsNothingTwice(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		start := time.Now()
		s.read("web", "hot", 2000)
		s.use("web", detector.Usage{Key: "heavy", Writes: 2000})
		time.Sleep(2 * time.Second)
		s.giveKeysTo("other")
		time.Sleep(2 * time.Second)
		s.giveKeysTo("self")
		s.read("web", "hot", 5)
		s.use("web", detector.Usage{Key: "heavy", Writes: 5})
		time.Sleep(time.Second)
		require.Len(t, s.episodes(), 2)
		for _, e := range s.episodes() {
			require.WithinDuration(t, start, e.GetStart().AsTime(), time.Millisecond)
			require.EqualValues(t, 2005, e.GetReads()+e.GetWrites(), e.GetKey())
			require.InDelta(t, 5, s.Explain(e.GetKey()).GetKey().GetHotFor().AsDuration().Seconds(), 0.01)
		}
	})
}

func TestAnEpisodeThatNobodyResumesEndsAtItsLastCheckpoint(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		s.use("web", detector.Usage{Key: "k", Writes: 2000})
		time.Sleep(2 * time.Second)
		s.giveKeysTo("other")
		left := time.Now()
		require.Nil(t, s.only().GetEnd())
		time.Sleep(2 * time.Minute)
		require.WithinDuration(t, left, s.only().GetEnd().AsTime(), time.Millisecond)
		s.giveKeysTo("self")
		s.use("web", detector.Usage{Key: "k", Writes: 2000})
		time.Sleep(time.Second)
		require.Len(t, s.episodes(), 2)
	})
}

func TestAFloodOfEpisodesTakesOnlyItsPartAndTheBusiestIsCheckpointed(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		const places = 4000
		s.hub.tracked = fair.NewPool(places)
		s.App.mu.Lock()
		s.App.episodes.Places = s.hub.tracked
		s.App.mu.Unlock()
		s.read("web", "viral", 1e6)
		for i := range places {
			s.read("web", fmt.Sprintf("%01000d", i), 1000)
		}
		time.Sleep(time.Second)
		require.Less(t, len(s.episodes()), 300, "a second's worth of checkpoints")
		require.Contains(t, s.stored, episode.NewID(s.episodes()[0].GetStart().AsTime().UnixMilli(), "viral"))
		require.Equal(t, places/2, s.hub.Stats().Apps[0].Episodes.Running)

		cart := openApp(t, s.hub, "cart")
		cart.Count(episode.Named("web"), []detector.Access{{Key: "k", Count: 1000}})
		require.Len(t, s.hub.Running("cart", episode.Query{Before: episode.Latest, Size: 10}).GetEpisodes(), 1)
	})
}

func TestLimitsAndTotals(t *testing.T) {
	withShop(t, func(t *testing.T, s *shop) {
		s.configure(nil, detector.Rule{Key: "queue", Limit: detector.Limit{Count: 500}})
		during(20*time.Minute, 500*time.Millisecond, func() {
			s.read("web", "queue", 1000)
			s.read("web", "cold", 10)
			s.use("web", detector.Usage{Key: "queue", Writes: 1, Local: 100, Admitted: 250, Refused: 750})
		})
		k := s.Explain("queue").GetKey()
		require.EqualValues(t, 500, k.GetLimit().GetCount())
		require.InDeltaSlice(t, []float64{200, 500, 1500}, []float64{k.GetLocalRate(), k.GetAdmittedRate(), k.GetRefusedRate()}, 1)
		figures := s.hub.Stats().Apps[0].Episodes
		require.Equal(t, []uint64{2400 * 250, 2400 * 750, 1}, []uint64{figures.Admitted, figures.Refused, uint64(figures.Limited)})

		points := s.hub.Totals("shop")
		require.Len(t, points, 450)
		p := points[0]
		require.InDeltaSlice(t, []float64{2020, 2000, 2, 1500, 1},
			[]float64{p.GetReadRate(), p.GetHotReadRate(), p.GetWriteRate(), p.GetRefusedRate(), float64(p.GetHotKeys())}, 0.1)
	})
}
