package webhook

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/hotkey/hotkey/internal/show"
)

// The text lists this much at most, which leaves it under the 2,000 characters of the strictest chat.
const maxLines, maxLineBytes = 10, 1700

// Kind is what has become of a key.
type Kind int

// The kinds, in the order in which a text lists them.
const (
	Hot Kind = iota
	Heavy
	Cooled
	Eased
)

var verbs = [...]string{Hot: "turned hot", Heavy: "turned heavy", Cooled: "cooled", Eased: "eased"}

// Change is what has become of one key.
type Change struct {
	Kind Kind
	Rate float64 // the highest of a kind are listed first
	// Line says it to people. Whatever users wrote in it must have been through show.Chat.
	Line string
	// JSON says it to programs.
	JSON json.RawMessage
}

func (c Change) size() int { return len(c.Line) + len(c.JSON) }

// post is one request, the same at each attempt.
type post struct {
	body             []byte
	changes, dropped int
}

func newPost(app string, changes []Change, dropped int) *post {
	list := make([]json.RawMessage, len(changes))
	for i, change := range changes {
		list[i] = change.JSON
	}
	body, _ := json.Marshal(struct { // strings and valid JSON cannot fail
		Text    string            `json:"text"`
		ID      string            `json:"id"`
		App     string            `json:"app"`
		Changes []json.RawMessage `json:"changes"`
		Dropped int               `json:"dropped"`
	}{text(app, changes, dropped), rand.Text(), app, list, dropped})
	return &post{body, len(changes), dropped}
}

// text is a headline, and a line for each of the busiest keys.
func text(app string, changes []Change, dropped int) string {
	var counts [len(verbs)]int
	for _, change := range changes {
		counts[change.Kind]++
	}
	var news []string
	for kind, count := range counts {
		if count > 0 {
			news = append(news, english.Plural(count, "key", "")+" "+verbs[kind])
		}
	}
	if dropped > 0 {
		news = append(news, english.Plural(dropped, "earlier change", "")+" could not be posted")
	}
	lines := []string{fmt.Sprintf("App %s: %s.", show.Chat(app), english.OxfordWordSeries(news, "and"))}

	order := func(a, b Change) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(b.Rate, a.Rate)) }
	bytes := 0
	for i, change := range slices.SortedStableFunc(slices.Values(changes), order) {
		if bytes += len(change.Line); i == maxLines || bytes > maxLineBytes {
			lines = append(lines, fmt.Sprintf("… and %d more.", len(changes)-i))
			break
		}
		lines = append(lines, "• "+change.Line)
	}
	return strings.Join(lines, "\n")
}
