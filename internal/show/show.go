// Package show renders untrusted text, and numbers, for a terminal or a chat room.
package show

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Key returns a key as it is if it reads as one plain word, and else quoted in
// Go syntax. The result holds no control character, and no two keys share one.
func Key(key string) string {
	unclear := func(r rune) bool { return r == ' ' || r == utf8.RuneError || !strconv.IsPrint(r) }
	if key == "" || key[0] == '"' || strings.ContainsFunc(key, unclear) {
		return strconv.Quote(key)
	}
	return key
}

// Clip cuts the middle out of a text of more than so many characters. The end stays, since ids are there.
func Clip(text string, most int) string {
	runes := strings.Split(text, "")
	if len(runes) <= most {
		return text
	}
	return strings.Join(runes[:most/2], "") + "…" + strings.Join(runes[len(runes)-most/2:], "")
}

// maxChatRunes is how much of a key a chat message shows.
const maxChatRunes = 80

// chatEscapes hides what could end a code span, and what chats act on even inside
// one: Slack's <...> commands and entities, mentions, and links.
var chatEscapes = strings.NewReplacer("`", `\x60`, "<", `\x3c`, ">", `\x3e`, "&", `\x26`, "@", `\x40`, "://", `:\x2f/`)

// Chat returns a key as a code span that Slack and Markdown both leave as text. It
// is quoted in Go syntax if it needs escapes, and loses its middle if it is long.
func Chat(key string) string {
	key = Clip(key, maxChatRunes)
	// Some Markdown lets a backslash escape the closing backtick.
	if chatEscapes.Replace(key) == key && !strings.HasSuffix(key, `\`) {
		return "`" + Key(key) + "`"
	}
	return "`" + chatEscapes.Replace(strconv.Quote(key)) + "`"
}
