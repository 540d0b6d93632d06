package rulesfile

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hotkey/hotkey/detector"
)

// Format returns text that Parse reads back as the same file. It spells out the
// defaults of reads, and is safe to print on a terminal.
func Format(file File) string {
	var b strings.Builder
	fmt.Fprintf(&b, "app: %s\n", file.App)
	if file.Version != nil {
		fmt.Fprintf(&b, "version: %d\n", *file.Version)
	}
	rules := file.Rules.List()
	if len(rules) == 0 {
		return b.String() + "rules: []\n"
	}
	b.WriteString("rules:\n")
	for _, rule := range rules {
		if rule.Key != "" {
			fmt.Fprintf(&b, "  - key: %s\n", quote(rule.Key))
		} else {
			fmt.Fprintf(&b, "  - prefix: %s\n", quote(rule.Prefix))
		}
		fmt.Fprintf(&b, "    threshold: %d\n    window: %s\n    hold: %s\n    mode: %s\n",
			rule.Threshold, FormatDuration(rule.Window), FormatDuration(rule.Hold), rule.Mode)
		if rule.Limit.Count > 0 {
			fmt.Fprintf(&b, "    limit: %s\n    burst: %d\n", FormatLimit(rule.Limit), rule.Limit.Burst)
		}
		if rule.WriteThreshold > 0 {
			fmt.Fprintf(&b, "    write_threshold: %d\n", rule.WriteThreshold)
		}
		if rule.BytesThreshold > 0 {
			fmt.Fprintf(&b, "    bytes_threshold: %s\n", FormatBytes(rule.BytesThreshold))
		}
	}
	return b.String()
}

// quote relies on YAML having all of Go's escapes. Only \x differs, which in
// YAML is a character and not a byte. Base64 also hides what checkMarks counts.
func quote(key string) string {
	if quoted := strconv.Quote(key); utf8.ValidString(key) && countMarks([]byte(quoted)) <= marksPerRule && !strings.Contains(key, "%TAG") {
		return quoted
	}
	return "!!binary " + base64.StdEncoding.EncodeToString([]byte(key))
}

// FormatDuration spells a duration as people write it: 1m, not 1m0s.
func FormatDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// FormatBytes spells a size exactly, in the largest unit that divides it: 64MiB.
func FormatBytes(bytes uint64) string {
	unit := "B"
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB", "PiB"} {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, next
	}
	return fmt.Sprint(bytes, unit)
}

// FormatLimit spells a limit without its burst, such as 500/s.
func FormatLimit(limit detector.Limit) string {
	period := FormatDuration(limit.Per)
	if len(period) == len("1s") {
		period = strings.TrimPrefix(period, "1")
	}
	return fmt.Sprintf("%d/%s", limit.Count, period)
}
