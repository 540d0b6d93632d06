package wire

import (
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// EncodeMode converts a mode to its wire form, where 0 means unspecified.
func EncodeMode(mode detector.Mode) pb.Mode { return pb.Mode(mode) + 1 }

// DecodeMode is the reverse of EncodeMode. An unknown mode stays unknown.
func DecodeMode(mode pb.Mode) detector.Mode {
	if mode == pb.Mode_MODE_UNSPECIFIED {
		return detector.ModeCache
	}
	return detector.Mode(min(uint32(mode)-1, 255))
}

// EncodeRule converts a rule that has its defaults filled in.
func EncodeRule(rule detector.Rule) *pb.Rule {
	encoded := &pb.Rule{
		Threshold: &rule.Threshold,
		Window:    durationpb.New(rule.Window),
		Hold:      durationpb.New(rule.Hold),
		Mode:      EncodeMode(rule.Mode),
		Limit:     EncodeLimit(rule.Limit),
	}
	encoded.Key, encoded.KeyBytes = Twin(rule.Key)
	encoded.Prefix, encoded.PrefixBytes = Twin(rule.Prefix)
	if rule.WriteThreshold != 0 {
		encoded.WriteThreshold = &rule.WriteThreshold
	}
	if rule.BytesThreshold != 0 {
		encoded.BytesThreshold = &rule.BytesThreshold
	}
	return encoded
}

// EncodeLimit converts a limit. It returns nil for none.
func EncodeLimit(limit detector.Limit) *pb.Limit {
	if limit.Count == 0 {
		return nil
	}
	return &pb.Limit{Count: limit.Count, Per: durationpb.New(limit.Per), Burst: limit.Burst}
}

// EncodeRules converts all the rules of an app.
func EncodeRules(rules *detector.Rules) (encoded []*pb.Rule) {
	for _, rule := range rules.List() {
		encoded = append(encoded, EncodeRule(rule))
	}
	return encoded
}

// DecodeRule converts a rule without checking it.
func DecodeRule(rule *pb.Rule) detector.Rule {
	limit := rule.GetLimit()
	return detector.Rule{
		Key:       Key(rule),
		Prefix:    rule.GetPrefix() + string(rule.GetPrefixBytes()),
		Threshold: rule.GetThreshold(),
		Window:    rule.GetWindow().AsDuration(),
		Hold:      rule.GetHold().AsDuration(),
		Mode:      DecodeMode(rule.GetMode()),
		Limit:     detector.Limit{Count: limit.GetCount(), Per: limit.GetPer().AsDuration(), Burst: limit.GetBurst()},

		WriteThreshold: rule.GetWriteThreshold(),
		BytesThreshold: rule.GetBytesThreshold(),
	}
}

// DecodeRules converts and checks the rules of an app.
func DecodeRules(encoded []*pb.Rule) (*detector.Rules, error) {
	list := make([]detector.Rule, len(encoded))
	for i, rule := range encoded {
		list[i] = DecodeRule(rule)
		if field, problem := ambiguity(rule, list[i]); field != "" {
			return nil, &detector.RuleError{Index: i, Field: field, Problem: problem}
		}
	}
	return detector.Compile(list)
}

// ambiguity finds what decoding would hide: a zero that would pass for an
// omitted field, or a field given twice.
func ambiguity(encoded *pb.Rule, rule detector.Rule) (field, problem string) {
	const zero = "must be more than zero"
	switch {
	case encoded.Threshold != nil && rule.Threshold == 0:
		return "threshold", zero
	case encoded.WriteThreshold != nil && rule.WriteThreshold == 0:
		return "write_threshold", zero
	case encoded.BytesThreshold != nil && rule.BytesThreshold == 0:
		return "bytes_threshold", zero
	case encoded.GetWindow() != nil && rule.Window == 0:
		return "window", zero
	case encoded.GetHold() != nil && rule.Hold == 0:
		return "hold", zero
	case encoded.GetLimit() != nil && rule.Limit.Count == 0:
		return "limit", zero
	case encoded.GetLimit().GetPer() != nil && rule.Limit.Per == 0:
		return "limit", "its period " + zero
	case encoded.GetKey() != "" && len(encoded.GetKeyBytes()) > 0:
		return "key", "set key or key_bytes, not both"
	case encoded.GetPrefix() != "" && len(encoded.GetPrefixBytes()) > 0:
		return "prefix", "set prefix or prefix_bytes, not both"
	}
	return "", ""
}
