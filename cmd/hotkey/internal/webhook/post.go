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

// Change is one key's turning hot or cooling.
type Change struct {
	Hot  bool
	Rate float64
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
	var hot, cooled []Change
	for _, change := range changes {
		if change.Hot {
			hot = append(hot, change)
		} else {
			cooled = append(cooled, change)
		}
	}
	var news []string
	if len(hot) > 0 {
		news = append(news, english.Plural(len(hot), "key", "")+" turned hot")
	}
	if len(cooled) > 0 {
		news = append(news, english.Plural(len(cooled), "key", "")+" cooled")
	}
	if dropped > 0 {
		news = append(news, english.Plural(dropped, "earlier change", "")+" could not be posted")
	}
	lines := []string{fmt.Sprintf("App %s: %s.", show.Chat(app), english.OxfordWordSeries(news, "and"))}

	slices.SortStableFunc(hot, func(a, b Change) int { return cmp.Compare(b.Rate, a.Rate) })
	bytes := 0
	for i, change := range slices.Concat(hot, cooled) {
		if bytes += len(change.Line); i == maxLines || bytes > maxLineBytes {
			lines = append(lines, fmt.Sprintf("… and %d more.", len(changes)-i))
			break
		}
		lines = append(lines, "• "+change.Line)
	}
	return strings.Join(lines, "\n")
}
