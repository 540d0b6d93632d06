package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/hotkey/hotkey/internal/show"
)

// maxNamed is how many keys, and how many prefixes, the text names.
const maxNamed = 5

type invalidated struct {
	App      string `json:"app"`
	Keys     int    `json:"keys"`
	Prefixes int    `json:"prefixes"`
	// Holders is nil if the cluster did not say.
	Holders *uint32 `json:"holders,omitempty"`
	InRedis uint64  `json:"deleted_from_redis,omitempty"`

	keys, prefixes []string
}

func (i invalidated) String() string {
	var text strings.Builder
	if i.InRedis > 0 {
		fmt.Fprintf(&text, "Deleted %s from Redis.\n", english.Plural(int(i.InRedis), "entry", "entries"))
	}
	var what []string
	if i.Keys > 0 {
		what = append(what, english.Plural(i.Keys, "key", ""))
	}
	if i.Prefixes > 0 {
		what = append(what, english.Plural(i.Prefixes, "prefix", "prefixes"))
	}
	fmt.Fprintf(&text, "Invalidated %s of app %s.\n", english.WordSeries(what, "and"), i.App)
	name := func(as string, texts []string) {
		for _, named := range texts[:min(len(texts), maxNamed)] {
			fmt.Fprintf(&text, "  %s %q\n", as, named)
		}
		if len(texts) > maxNamed {
			fmt.Fprintf(&text, "  and %d more\n", len(texts)-maxNamed)
		}
	}
	name("exactly the key", i.keys)
	name("every key that begins with exactly", i.prefixes)
	switch {
	case i.Holders == nil:
	case *i.Holders == 0:
		text.WriteString("No client held a copy in memory.\n")
	default:
		fmt.Fprintf(&text, "%s held a copy in memory.\n", english.Plural(int(*i.Holders), "client", ""))
	}
	return text.String()
}

// hint speaks of the first argument that looks as if it was meant for more keys than it names.
func (i invalidated) hint() string {
	for n, text := range slices.Concat(i.keys, i.prefixes) {
		if start, _, pattern := strings.Cut(text, "*"); pattern {
			return fmt.Sprintf("Note: * is no wildcard. For every key that begins with %q, use --prefix %s", start, typed(start))
		}
		if n < len(i.keys) && strings.HasSuffix(text, ":") {
			return fmt.Sprintf("Note: %q was taken as one whole key. For every key that begins so, use --prefix %s", text, typed(text))
		}
	}
	return ""
}

// typed returns a prefix as a word for the shell, or a placeholder if it cannot be printed.
func typed(prefix string) string {
	if prefix == "" {
		return "''"
	}
	return ifElse(show.Key(prefix) == prefix, shellWord(prefix), "PREFIX")
}
