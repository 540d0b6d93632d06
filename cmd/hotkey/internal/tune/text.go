package tune

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/hotkey/hotkey/internal/show"
)

// String gives the findings as comments above the rules, so that the whole text
// is a rules file.
func (r *Report) String() string {
	var findings, text strings.Builder
	r.writeTrace(&findings)
	r.writeResults(&findings)
	r.writeAdvice(&findings)
	for line := range strings.Lines(findings.String()) {
		fmt.Fprintln(&text, strings.TrimSpace("# "+line))
	}
	return text.String() + r.Rules
}

func (r *Report) writeTrace(w io.Writer) {
	fmt.Fprintf(w, "%d reads over %v; %d clients, TTL %v, hold %v.\n", r.Reads, r.Span, r.Clients, r.TTL, r.Hold)
	if r.Keep == keepAll {
		fmt.Fprintf(w, "Each client keeps every key that it reads, up to %d. The cache size is that of the hot keys among them.\n", r.MaxEntries)
	}
	if r.AssumedRate > 0 {
		fmt.Fprintf(w, "The trace has no times, so this assumes %d reads a second. Set the real rate with --rate.\n", r.AssumedRate)
	}
	if r.WholeSeconds {
		fmt.Fprintln(w, "Times are whole seconds, so this spreads each key's reads evenly over their second.")
	}
	if r.Writes > 0 {
		fmt.Fprintf(w, "The trace has %d writes too. After a write to a hot key, each client reloads it.\n", r.Writes)
	}
	if r.Late > 0 {
		fmt.Fprintf(w, "%d reads and writes were too far out of order, and are left out.\n", r.Late)
	}
	if r.Evicted > 0 {
		fmt.Fprintf(w, "%d low counts were dropped to stay within memory.\n", r.Evicted)
	}
}

func (r *Report) writeResults(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "\nwindow\tthreshold\thot keys\tcache size\tserved locally\tloads\torigin reads saved\t")
	var emptyWindow Duration
	for _, result := range r.Results {
		if result.Window == emptyWindow {
			continue // higher thresholds find nothing either
		}
		if result.HotKeys == 0 {
			emptyWindow = result.Window
		}
		chosen := r.Recommended != nil && r.Recommended.rules == result.rules
		fmt.Fprintf(table, "%v\t%d\t%s%d\t%s%d\t%.1f%%\t%d\t%.1f%%\t%s\n",
			result.Window, result.Threshold, when(result.MoreHotKeys, "over "), result.HotKeys, when(result.AtCap, "full: "), result.CacheSize,
			100*result.LocalShare, result.Loads, 100*result.SavedShare, when(chosen, "  <- recommended"))
	}
	table.Flush()
}

func (r *Report) writeAdvice(w io.Writer) {
	if all := r.KeepAll; all != nil {
		fmt.Fprintf(w, "\nKeeping every key (KeepAll, %d entries) saves %.1f%% with no key hot%s.%s\n", r.MaxEntries, 100*all.SavedShare,
			when(all.OneKeyIn > 1, fmt.Sprint(", judged by one key in ", all.OneKeyIn)), when(r.Keep == keepHot, " Try --keep all."))
	}
	if r.Recommended == nil {
		fmt.Fprintf(w, "\nNo rule tried saves %s%g%% of the reads, so the built-in rule may as well stay.\n", when(r.Keep == keepAll, "another "), 100*worthwhile)
	} else {
		fmt.Fprintf(w, "\nThe recommended rule needs the smallest cache of those within %.0f%% of the best saving%s.\n", 100*(1-nearBest), when(r.Keep == keepAll, " beyond that"))
		fmt.Fprintln(w, "Its keys with the most local reads:")
		for _, top := range r.Recommended.Top {
			fmt.Fprintf(w, "%10d  %s\n", top.LocalReads, show.Key(top.raw()))
		}
		if len(r.Recommended.WriteHeavy) > 0 {
			fmt.Fprintln(w, "The keys with mode observe are written too often for a cache to save anything.")
		}
	}
	fmt.Fprintln(w, "\nApplying this file replaces all of the app's rules.")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
