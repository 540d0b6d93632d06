package detector

import (
	"fmt"
	"slices"
	"strings"
)

// Rules is one app's rules, checked and ready to match keys. It never changes.
type Rules struct {
	list     []Rule
	exact    map[string]*Rule
	prefixes []prefixRule // sorted; the first is the empty prefix
}

type prefixRule struct {
	prefix string
	rule   *Rule
	parent int // the longest other prefix that this one begins with
}

var builtIn = Rule{}.withDefaults()

// BuiltIn returns the rules of an app that has none.
func BuiltIn() *Rules { return &Rules{prefixes: []prefixRule{{rule: &builtIn}}} }

// Compile fills in defaults and checks the rules. Its error is a *RuleError.
func Compile(list []Rule) (*Rules, error) {
	if len(list) > MaxRules {
		return nil, &RuleError{MaxRules, "rules", fmt.Sprintf("an app has at most %d", MaxRules)}
	}
	rules := BuiltIn()
	rules.list = make([]Rule, len(list))
	rules.exact = map[string]*Rule{}
	seen := map[string]int{}
	for i := range list {
		rule := &rules.list[i]
		*rule = list[i].withDefaults()
		if field, problem := rule.fault(); field != "" {
			return nil, &RuleError{i, field, problem}
		}
		selector := rule.Selector()
		if first, duplicate := seen[selector]; duplicate {
			field, _, _ := strings.Cut(selector, " ")
			return nil, &RuleError{i, field, fmt.Sprintf("duplicate: rule %d already has %s", first+1, selector)}
		}
		seen[selector] = i
		switch {
		case rule.Key != "":
			rules.exact[rule.Key] = rule
		case rule.Prefix == "":
			rules.prefixes[0].rule = rule
		default:
			rules.prefixes = append(rules.prefixes, prefixRule{prefix: rule.Prefix, rule: rule})
		}
	}
	slices.SortFunc(rules.prefixes, func(a, b prefixRule) int { return strings.Compare(a.prefix, b.prefix) })
	for i := 1; i < len(rules.prefixes); i++ {
		rules.prefixes[i].parent = rules.climb(i-1, rules.prefixes[i].prefix)
	}
	return rules, nil
}

// List returns the rules in their given order, with defaults filled in.
func (r *Rules) List() []Rule { return slices.Clone(r.list) }

// Match returns the rule of a key: its exact rule, else the one with the longest
// prefix, else the built-in rule. The caller must not change it.
func (r *Rules) Match(key string) *Rule {
	if len(r.exact) > 0 {
		if rule, ok := r.exact[key]; ok {
			return rule
		}
	}
	// Every prefix of key is also a prefix of the last entry that sorts at or before key.
	low, high := 0, len(r.prefixes)
	for high-low > 1 {
		if middle := (low + high) / 2; r.prefixes[middle].prefix <= key {
			low = middle
		} else {
			high = middle
		}
	}
	return r.prefixes[r.climb(low, key)].rule
}

func (r *Rules) climb(from int, key string) int {
	for from > 0 && !strings.HasPrefix(key, r.prefixes[from].prefix) {
		from = r.prefixes[from].parent
	}
	return from
}

// IsBuiltIn reports whether a rule from Match is the built-in one.
func (r *Rule) IsBuiltIn() bool { return r == &builtIn }

// WithThresholds returns the same rules, the built-in one among them, with each
// threshold replaced by lower's, which must be from 1 up to that threshold.
func (r *Rules) WithThresholds(lower func(threshold uint32) uint32) *Rules {
	return r.mapThresholds(func(rule *Rule) uint32 { return lower(rule.Threshold) })
}

func (r *Rules) mapThresholds(threshold func(*Rule) uint32) *Rules {
	changed := func(rule *Rule) *Rule {
		copied := *rule
		copied.Threshold = threshold(rule)
		return &copied
	}
	rules := &Rules{exact: map[string]*Rule{}, prefixes: slices.Clone(r.prefixes)}
	for i := range r.list {
		rules.list = append(rules.list, *changed(&r.list[i]))
	}
	for key, rule := range r.exact {
		rules.exact[key] = changed(rule)
	}
	for i, prefix := range r.prefixes {
		rules.prefixes[i].rule = changed(prefix.rule)
	}
	return rules
}
