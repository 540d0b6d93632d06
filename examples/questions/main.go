// Command questions is a question bank in one process, with no cluster. It looks
// each question up in a file of "id|text" lines, and keeps it in memory once it
// has been read 10 times in a minute. It takes ids from standard input:
//
//	yes 2 | head -12 | go run ./examples/questions examples/questions/questions.txt
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hotkey/hotkey/client"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: questions FILE, with one id a line on standard input")
	}
	if err := run(context.Background(), os.Args[1], os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string, ids io.Reader, out io.Writer) error {
	if _, err := readBank(path); err != nil {
		return err
	}
	hotkey, err := client.New(client.Config{
		App: "questions", Standalone: true,
		Rules: []client.Rule{{Threshold: 10, Window: time.Minute}},
	})
	if err != nil {
		return err
	}
	defer hotkey.Close()
	questions, err := client.NewCache(hotkey, client.CacheConfig[string]{
		FillOnRead: true, // the read that makes a question hot loads it anyway
		Load: func(_ context.Context, id string) (string, error) {
			bank, err := readBank(path)
			if text, found := bank[id]; found || err != nil {
				return text, err
			}
			return "", client.ErrNotFound
		},
	})
	if err != nil {
		return err
	}

	lines := bufio.NewScanner(decode(ids))
	for lines.Scan() {
		id := strings.TrimSpace(lines.Text())
		if id == "" {
			continue
		}
		hits := questions.Stats().Hits
		text, err := questions.Get(ctx, id)
		if errors.Is(err, client.ErrNotFound) {
			text = "(no such question)"
		} else if err != nil {
			return err
		}
		source := "file"
		if questions.Stats().Hits > hits {
			source = "memory"
		}
		fmt.Fprintf(out, "%-6s  %s: %s\n", source, printable(id), printable(text))
	}
	return lines.Err()
}

// printable keeps a file's control characters from steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
