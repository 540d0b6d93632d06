package rulesfile

import (
	"errors"
	"math"

	"go.yaml.in/yaml/v3"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
)

func parseFile(root *yaml.Node) (file File, err error) {
	top := newSection(root, "the file", "app", "version", "rules")
	file.App = field(top, "app", func(name string) (string, error) { return name, wire.CheckName("app", name) })
	file.Version = field(top, "version", func(text string) (*uint64, error) {
		version, err := parseNumber(text, 0, math.MaxUint64)
		return &version, err
	})
	if !top.has("app") {
		top.refuse("app", "missing; name the app that the rules are for")
	}
	list := top.value("rules")
	if list == nil || list.Kind != yaml.SequenceNode {
		top.refuse("rules", `needs a list of rules, each beginning with "- "; write "rules: []" to have none`)
		return File{}, top.err
	}
	if top.err != nil {
		return File{}, top.err
	}
	file.Rules, err = parseRules(list.Content)
	return file, err
}

func parseRules(nodes []*yaml.Node) (*detector.Rules, error) {
	nodes = nodes[:min(len(nodes), detector.MaxRules+1)] // enough for Compile to refuse
	sections := make([]*section, len(nodes))
	list := make([]detector.Rule, len(nodes))
	for i, node := range nodes {
		s := newSection(node, "a rule", "key", "prefix", "threshold", "window", "hold", "mode", "limit", "burst", "write_threshold", "bytes_threshold")
		if sections[i], list[i] = s, parseRule(s); s.err != nil {
			return nil, s.err
		}
	}
	rules, err := detector.Compile(list)
	if fault, ok := errors.AsType[*detector.RuleError](err); ok {
		s := sections[fault.Index]
		s.refuse(fault.Field, fault.Problem)
		return nil, s.err
	}
	return rules, err
}

func parseRule(s *section) detector.Rule {
	rule := detector.Rule{
		Key:       field(s, "key", func(key string) (string, error) { return key, detector.CheckKey(key) }),
		Prefix:    field(s, "prefix", func(prefix string) (string, error) { return prefix, nil }),
		Threshold: field(s, "threshold", parseCount),
		Window:    field(s, "window", parseDuration),
		Hold:      field(s, "hold", parseDuration),
		Mode:      field(s, "mode", parseMode),
		Limit:     field(s, "limit", parseLimit),

		WriteThreshold: field(s, "write_threshold", parseCount),
		BytesThreshold: field(s, "bytes_threshold", parseBytes),
	}
	rule.Limit.Burst = field(s, "burst", parseCount)
	switch {
	case s.has("key") && s.has("prefix"):
		s.refuse("key", "a rule has a key or a prefix, not both")
	case !s.has("key") && !s.has("prefix"):
		s.refuse("prefix", `missing; a rule needs a key or a prefix, and prefix: "" matches every key`)
	}
	return rule
}
