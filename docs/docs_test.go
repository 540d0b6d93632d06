// Package docs_test holds the manual to the product: its commands run, its
// program compiles, and its links lead somewhere.
package docs_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
	"github.com/hotkey/hotkey/internal/testkit/testtool"
)

// blocks returns the fenced code of one language in a page.
func blocks(t *testing.T, page, language string) (code []string) {
	t.Helper()
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		code = append(code, match[1])
	}
	require.NotEmpty(t, code, page)
	return code
}

// terminal runs a reader's commands in the repository, against a cluster on free ports.
type terminal struct {
	env   []string
	ports *strings.Replacer
}

// runUntil runs a command until it ends or, if until is not empty, prints that.
// It is then interrupted when the test ends.
func (term *terminal) runUntil(t *testing.T, command, until string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "sh", "-c", term.ports.Replace(command))
	cmd.Dir, cmd.Env = "..", term.env
	interruptAsAGroup(cmd)
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	var output strings.Builder
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		if output.WriteString(lines.Text() + "\n"); until != "" && strings.Contains(lines.Text(), until) {
			go func() { _, _ = io.Copy(io.Discard, pipe) }()
			t.Cleanup(func() { _ = cmd.Wait() })
			return output.String()
		}
	}
	require.NoError(t, cmd.Wait(), "%s\n%s", command, &output)
	require.Empty(t, until, "%s ended without printing it:\n%s", command, &output)
	return output.String()
}

// interruptAsAGroup makes cancelling act like Ctrl-C, which also reaches what make has started.
func interruptAsAGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
}

func TestTheCommandsAndTheProgramWork(t *testing.T) {
	bin := t.TempDir()
	term := &terminal{
		env:   append(os.Environ(), "GOBIN="+bin, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"), "HOTKEY_BASE_PORT=0"),
		ports: strings.NewReplacer(),
	}
	readme := blocks(t, "../README.md", "sh")
	require.Len(t, readme, 3)
	proxy, watching := readme[1], readme[2]
	demo, test, _ := strings.Cut(readme[0], "\n")
	require.Equal(t, "make test\n", test, "the one command that is not run, since it runs this test")
	nodes := regexp.MustCompile(`dev-\d +(\S+) +\S+ +(\S+)`).FindAllStringSubmatch(term.runUntil(t, demo, "Dashboard"), 3)
	require.Len(t, nodes, 3)
	term.ports = strings.NewReplacer("127.0.0.1:7401", nodes[0][1], "127.0.0.1:7402", nodes[1][1], "127.0.0.1:7403", nodes[2][1], "127.0.0.1:7601", nodes[0][2])
	term.env = append(term.env, "HOTKEY_NODES="+nodes[0][1])
	term.runUntil(t, "go install ./cmd/hotkey", "")

	// What a command's output must match, by a word of the command.
	expected := map[string]string{"ListMembers": "dev-3", "explain": "product:42", "ListHotKeys": "post:7", "Explain": `"hot": *true`, "ListEpisodes": "post:7", "Check": "SERVING"}
	for command := range strings.Lines(watching + strings.Join(blocks(t, "api.md", "sh"), "")) {
		t.Run("command", func(t *testing.T) {
			if program, _, _ := strings.Cut(command, " "); program == "grpcurl" || program == "curl" {
				testtool.Find(t, program)
				testtool.Find(t, "grpcurl") // curl asks about the keys that grpcurl has reported and pinned
			}
			until := ""
			if strings.HasSuffix(command, "/Watch\n") {
				until = "SYNCED"
			}
			output := term.runUntil(t, command, until)
			for word, want := range expected {
				if strings.Contains(command, word) {
					require.Regexp(t, want, output, command)
				}
			}
		})
	}

	t.Run("proxy", func(t *testing.T) { runProxy(t, *term, proxy) })

	program := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(program, []byte(term.ports.Replace(blocks(t, "../README.md", "go")[0])), 0o600))
	require.Contains(t, term.runUntil(t, "go run "+program, ""), "a teapot <nil>")
}

// runProxy runs the README's proxy, and then its other lines, on a Redis of the test's own.
func runProxy(t *testing.T, term terminal, commands string) {
	testtool.Find(t, "redis-cli")
	_, redisPort, _ := net.SplitHostPort(redistest.Start(t).Addr())
	_, proxyPort, _ := net.SplitHostPort(freeport.Address(t))
	term.ports = strings.NewReplacer("6379", redisPort, "7379", proxyPort)
	start, rest, _ := strings.Cut(commands, " &\n")
	term.runUntil(t, start, "proxy is listening")
	// A round can be over before the cluster has spoken, on a machine that stalls.
	for round := 1; ; round++ {
		output := term.runUntil(t, rest, "")
		require.Contains(t, output, "20000 teapot")
		_, stats, _ := strings.Cut(output, "cmdstat_get:")
		var calls int
		_, err := fmt.Sscanf(stats, "calls=%d", &calls)
		require.NoError(t, err)
		if calls < 20000*round {
			return
		}
		require.Less(t, round, 10, "every read reached Redis")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("*.md")
	for _, page := range append(pages, "../README.md", "../CHANGELOG.md", "../examples/shop/README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !hasHeading(target, link[2]) {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}

func hasHeading(page, anchor string) bool {
	text, _ := os.ReadFile(page)
	punctuation := regexp.MustCompile(`[^a-z0-9 _-]`)
	for line := range strings.Lines(strings.ToLower(string(text))) {
		heading := strings.TrimSpace(punctuation.ReplaceAllString(line, ""))
		if strings.HasPrefix(line, "#") && strings.ReplaceAll(heading, " ", "-") == anchor {
			return true
		}
	}
	return false
}
