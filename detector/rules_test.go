package detector

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func naiveMatch(list []Rule, key string) Rule {
	best, longest := builtIn, -1
	for _, rule := range list {
		if rule.Key == key {
			return rule
		}
		if rule.Key == "" && strings.HasPrefix(key, rule.Prefix) && len(rule.Prefix) > longest {
			best, longest = rule, len(rule.Prefix)
		}
	}
	return best
}

func TestMatchAgreesWithANaiveSearchInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	word := func(shortest int) string {
		letters := make([]byte, shortest+random.IntN(5))
		for i := range letters {
			letters[i] = "\x00a\xff"[random.IntN(3)]
		}
		return string(letters)
	}
	for range 300 {
		var list []Rule
		for i := range random.Uint32N(30) {
			rule := Rule{Prefix: word(0), Threshold: i + 1}
			if random.IntN(4) == 0 {
				rule.Key, rule.Prefix = word(1), ""
			}
			if !slices.ContainsFunc(list, func(r Rule) bool { return r.Selector() == rule.Selector() }) {
				list = append(list, rule)
			}
		}
		listed := compile(t, list...)
		random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		shuffled := compile(t, list...)
		for range 50 {
			key := word(1)
			want := naiveMatch(list, key).Threshold
			require.Equal(t, want, listed.Match(key).Threshold, "%q in %v", key, list)
			require.Equal(t, want, shuffled.Match(key).Threshold, "%q in %v", key, list)
			require.Equal(t, want == DefaultThreshold, listed.Match(key).IsBuiltIn())
		}
	}
}

func TestOmittedFieldsTakeDefaults(t *testing.T) {
	for given, want := range map[Rule]Rule{
		{}:                         {Threshold: 1000, Window: 10 * sec, Hold: time.Minute},
		{Limit: Limit{Count: 500}}: {Threshold: 1000, Window: 10 * sec, Hold: time.Minute, Limit: Limit{500, sec, 500}},
		{Limit: Limit{Count: 5}}:   {Threshold: 50, Window: 10 * sec, Hold: time.Minute, Limit: Limit{5, sec, 5}},
		{Limit: Limit{Count: 3, Per: time.Minute}}: {Threshold: 3, Window: time.Minute, Hold: time.Minute, Limit: Limit{3, time.Minute, 1}},
	} {
		require.Equal(t, []Rule{want}, compile(t, given).List())
		require.Equal(t, []Rule{want}, compile(t, want).List(), "a listed rule can be applied again")
	}
}

func TestAWrongRuleIsRefusedWithItsPlaceAndField(t *testing.T) {
	long := strings.Repeat("k", MaxKeyLen+1)
	for field, wrong := range map[string][]Rule{
		"key":       {{Key: "a", Prefix: "b"}, {Key: long}, {Key: "taken"}},
		"prefix":    {{Prefix: long}, {Prefix: "taken"}},
		"window":    {{Window: -sec}, {Window: MinWindow - 10*time.Millisecond}, {Window: MaxWindow + sec}, {Window: 105 * time.Millisecond}},
		"hold":      {{Hold: -1}, {Hold: MaxHold + 1}},
		"mode":      {{Mode: ModeIgnore + 1}},
		"burst":     {{Limit: Limit{Burst: 1}}},
		"limit":     {{Limit: Limit{Per: sec}}, {Limit: Limit{Count: 1, Per: -sec}}, {Limit: Limit{Count: 1, Per: 25 * time.Hour}}},
		"threshold": {{Threshold: 51, Limit: Limit{Count: 5}}},
	} {
		for _, rule := range wrong {
			_, err := Compile([]Rule{{Key: "taken"}, {Prefix: "taken"}, rule})
			var refusal *RuleError
			require.ErrorAs(t, err, &refusal, "%+v", rule)
			require.Equal(t, 2, refusal.Index)
			require.ErrorContains(t, err, "rule 3: "+field+": ")
		}
	}
	_, err := Compile(make([]Rule, MaxRules+1))
	require.ErrorContains(t, err, "at most 1000")
	compile(t, Rule{Key: long[1:], Window: MaxWindow, Hold: MaxHold}, Rule{Window: MinWindow})
}

func TestCheckKey(t *testing.T) {
	require.NoError(t, CheckKey(strings.Repeat("\xff", MaxKeyLen)))
	require.ErrorContains(t, CheckKey(strings.Repeat("k", MaxKeyLen+1)), "the limit is 4096")
	require.ErrorContains(t, CheckKey(""), "empty")
}

func TestEditingOneRuleKeepsTheOtherCounts(t *testing.T) {
	d := newDetector(t, Rule{Prefix: "same"}, Rule{Prefix: "lowered"}, Rule{Prefix: "longer"})
	d.Add(0, []Access{{"same", 600}, {"lowered", 600}, {"longer", 600}})
	edited := compile(t, Rule{Prefix: "longer", Window: time.Minute}, Rule{Prefix: "lowered", Threshold: 600}, Rule{Prefix: "same"})
	require.Equal(t, []Change{{"lowered", true}}, d.SetRules(sec, edited))
	require.Equal(t, []Change{{"same", true}}, d.Add(2*sec, []Access{{"same", 400}, {"longer", 400}}))
	require.EqualValues(t, 400, d.Status(2*sec, "longer").Count)
}

func TestNewRulesReachKeysThatAreHot(t *testing.T) {
	for _, pins := range [][]string{nil, {"ignored", "brief", "kept", "unread"}} {
		d := newDetector(t, Rule{Hold: time.Hour})
		d.Add(0, []Access{{"ignored", 1000}, {"brief", 1000}, {"kept", 1000}})
		d.SetPins(0, pins)
		require.Empty(t, d.Cool(0)) // which finds that none is due for an hour
		d.SetRules(sec, compile(t, Rule{Hold: 2 * time.Hour}, Rule{Key: "ignored", Mode: ModeIgnore}, Rule{Key: "brief", Hold: sec}))
		d.SetPins(sec, nil)
		require.Equal(t, []string{"brief", "kept"}, hotKeys(d), "pins %v", pins)
		require.Empty(t, read(d, sec, "ignored", 5000))
		require.Equal(t, []Change{{"brief", false}}, d.Cool(11*sec))
		require.Empty(t, d.Cool(2*time.Hour))
	}
}
