package detector

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestAppsThatShareATableStayApart(t *testing.T) {
	table := NewTable(1 << 20)
	cart, cart2 := New(table, "cart", BuiltIn()), New(table, "cart2", BuiltIn())
	require.Empty(t, cart.Add(0, []Access{{"k", 999}, {"2k", 999}}))
	require.Empty(t, read(cart2, 0, "k", 999))
	require.Equal(t, []Change{{"k", true}}, read(cart, 0, "k", 1))
	require.Empty(t, cart2.Sweep(0))
}

func TestAKeyThatIsStillReadNeverCools(t *testing.T) {
	d := newDetector(t, Rule{Hold: sec})
	var changes []Change
	for now := time.Duration(0); now < time.Hour; now += sec {
		changes = slices.Concat(changes, d.Sweep(now), read(d, now, "k", 100))
	}
	require.Equal(t, []Change{{"k", true}}, changes)
}

func TestCountsSaturate(t *testing.T) {
	d := newDetector(t, Rule{Threshold: math.MaxUint32})
	require.Equal(t, []Change{{"k", true}}, d.Add(0, []Access{{"k", math.MaxUint32 - 1}, {"k", 5}}))
	read(d, sec, "k", math.MaxUint32)
	require.Equal(t, uint64(2*math.MaxUint32), d.Status(sec, "k").Count)
}

func TestKeysDoNotShareTheReportsMemory(t *testing.T) {
	d := newDetector(t)
	buffer := []byte("hotwarm")
	d.Add(0, []Access{{unsafe.String(&buffer[0], 3), 1000}, {unsafe.String(&buffer[3], 4), 500}})
	clear(buffer)
	require.Equal(t, []string{"hot"}, hotKeys(d))
	require.Equal(t, []string{"warm"}, slices.Collect(d.Warm()))
}

func TestStatusDescribesAKey(t *testing.T) {
	d := newDetector(t)
	for now := range time.Duration(5) {
		read(d, now*sec, "k", 300)
	}
	want := Status{Key: "k", Rule: &builtIn, Count: 1500, Rate: 300, Hot: true, Since: 3 * sec, Until: 71 * sec}
	got := d.Status(5*sec-1, "k")
	require.InDelta(t, want.Rate, got.Rate, 0.001)
	got.Rate = want.Rate
	require.Equal(t, want, got)
	require.Equal(t, Status{Key: "unread", Rule: &builtIn}, d.Status(0, "unread"))
}

func TestWarmKeysAreCappedAndFade(t *testing.T) {
	d := newDetector(t)
	d.Add(0, numbered("k", 3*maxWarm, 500))
	d.Add(0, []Access{{"warmest", 900}, {"cold", 499}})
	warm := slices.Collect(d.Warm())
	require.Len(t, warm, maxWarm)
	require.Contains(t, warm, "warmest")
	d.Sweep(DefaultWindow)
	require.Empty(t, slices.Collect(d.Warm()))
}

func TestAFullHotSetKeepsTheHottest(t *testing.T) {
	d := newDetector(t)
	d.SetMaxHot(2)
	d.Add(0, []Access{{"a", 1000}, {"b", 3000}})
	require.Empty(t, read(d, 0, "equal", 1050), "near equals do not trade places")
	require.Equal(t, []Change{{"a", false}, {"c", true}}, read(d, 0, "c", 2000))
	read(d, sec, "c", 2000)
	require.Equal(t, []Change{{"b", false}, {"d", true}}, read(d, sec, "d", 3500))

	d.Sweep(20 * sec)
	require.Len(t, read(d, 20*sec, "e", 1000), 2, "a key that is only being held gives way to one that is read")
	require.Equal(t, 2, d.Len())
}

func TestPins(t *testing.T) {
	d := newDetector(t)
	d.SetMaxHot(2)
	read(d, 0, "earned", 1000)
	pins := []string{"earned", "idle", "idle", "later"}
	require.Equal(t, []Change{{"idle", true}, {"later", true}}, d.SetPins(0, pins))
	require.Empty(t, d.SetPins(0, pins))
	require.Empty(t, read(d, sec, "later", 1000))
	require.True(t, d.Status(sec, "idle").Pinned)
	require.Equal(t, 3, d.Len(), "pins are outside the cap")

	require.Equal(t, []Change{{"idle", false}}, d.SetPins(2*sec, nil))
	require.Equal(t, []string{"earned", "later"}, hotKeys(d))

	d.SetPins(2*sec, []string{"earned"})
	require.Equal(t, []Change{{"later", false}}, d.Sweep(time.Hour))
	require.Equal(t, []Change{{"earned", false}}, d.SetPins(time.Hour, nil))
}

func TestUnpinningRespectsTheCap(t *testing.T) {
	d := newDetector(t)
	d.SetMaxHot(1)
	d.SetPins(0, []string{"cooler", "hotter"})
	d.Add(0, []Access{{"cooler", 1000}, {"k", 2000}, {"hotter", 3000}})
	require.ElementsMatch(t, []Change{{"cooler", false}, {"k", false}}, d.SetPins(0, nil))
	require.Equal(t, []string{"hotter"}, hotKeys(d))
}

func TestAdoptGivesAFreshWindowAndHold(t *testing.T) {
	d := newDetector(t, Rule{Key: "ignored", Mode: ModeIgnore})
	d.SetMaxHot(1)
	require.Equal(t, []Change{{"a", true}, {"b", true}}, d.Adopt(sec, []string{"a", "a", "ignored", "b", "over twice the cap"}))
	end := sec + DefaultWindow + DefaultHold
	require.Empty(t, d.Sweep(end-1))
	require.Len(t, d.Sweep(end), 2)
}

func TestReleaseForgetsForeignKeysButNotPins(t *testing.T) {
	d := newDetector(t)
	d.Add(0, []Access{{"mine", 1000}, {"theirs", 1000}, {"theirs, warm", 600}})
	d.SetPins(0, []string{"theirs, pinned"})
	require.Equal(t, []string{"theirs"}, d.Release(func(key string) bool { return strings.HasPrefix(key, "theirs") }))
	require.Empty(t, d.Sweep(sec))
	require.Equal(t, []string{"mine", "theirs, pinned"}, hotKeys(d))
	require.Empty(t, slices.Collect(d.Warm()))
}
