package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/webhook"
	"github.com/hotkey/hotkey/internal/show"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// event is a line of watch, and a change in a webhook's post.
type event struct {
	Time time.Time `json:"time"`
	Type string    `json:"type"`
	jsonKey
	Mode      string    `json:"mode,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	Pinned    bool      `json:"pinned,omitempty"`
	Threshold uint32    `json:"threshold,omitempty"`
	Window    duration  `json:"window,omitempty"`
	*heat
	*weight
	// turned says that the key turned hot or heavy or stopped being so, and did not just change its mode.
	turned bool
}

// heat is what only a HOT event has.
type heat struct {
	Rate    float64       `json:"rate"`
	Clients []clientCount `json:"clients"`
}

func newEvent(news *pb.WatchResponse, turned bool) event {
	e := event{
		Time: news.GetTime().AsTime(), Type: enumName(news.GetType()), jsonKey: keyOf(news), turned: turned,
		Pinned: news.GetPinned(), Threshold: news.GetThreshold(), Window: duration(news.GetWindow().AsDuration()),
	}
	if news.GetMode() != pb.Mode_MODE_UNSPECIFIED {
		e.Mode = enumName(news.GetMode())
	}
	if news.GetSince() != nil {
		e.Since = news.GetSince().AsTime()
	}
	if news.GetType() == pb.EventType_EVENT_TYPE_HOT {
		e.heat = &heat{news.GetRate(), clientCounts(news.GetClients())}
	}
	return e
}

func (e event) String() string {
	start := e.Time.Local().Format("15:04:05.000  ")
	if e.raw() == "" {
		return start + strings.ToUpper(e.Type) + "\n"
	}
	line := fmt.Sprintf("%s%-11s  %s", start, strings.ToUpper(e.Type), show.Key(e.raw()))
	if e.heat != nil {
		line += fmt.Sprintf("  %s  (%s)", e.cause(show.Key), e.Mode)
	} else if e.weight != nil {
		line += "  " + e.rates()
	}
	return line + "\n"
}

// cause says why a key is hot. quote makes a client's name safe where it is shown.
func (e event) cause(quote func(string) string) string {
	if e.Pinned {
		return "pinned"
	}
	text := fmt.Sprintf("%s reads/s, threshold %s in %s", show.Rate(e.Rate), show.Count(uint64(e.Threshold)), e.Window)
	var names []string
	for _, client := range e.Clients {
		names = append(names, quote(client.Name))
	}
	if len(names) > 0 {
		text += ", most from " + strings.Join(names, ", ")
	}
	return text
}

func (e event) change() webhook.Change {
	change := webhook.Change{Line: show.Chat(e.raw())}
	change.JSON, _ = json.Marshal(e) // only a rate that is no number could fail
	lasted := roundedDuration(e.Time.Sub(e.Since)).String()
	switch {
	case e.heat != nil:
		change.Kind, change.Rate, change.Line = webhook.Hot, e.Rate, change.Line+" is hot: "+e.cause(show.Chat)
	case e.weight != nil:
		change.Kind, change.Line = webhook.Heavy, change.Line+" is heavy: "+e.rates()
	case e.Type == "eased":
		change.Kind, change.Line = webhook.Eased, change.Line+" eased after "+lasted
	default:
		change.Kind, change.Line = webhook.Cooled, change.Line+" cooled after "+lasted
	}
	return change
}
