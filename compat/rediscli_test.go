package compat_test

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hotkey/hotkey/internal/testkit/testtool"
)

// cli runs redis-cli anew for each operation.
type cli struct {
	t       *testing.T
	to      target
	receive func() ([]string, error)
}

var redisCLI = library{
	need:  func(t *testing.T) { testtool.Find(t, "redis-cli") },
	start: func(t *testing.T, to target) driver { return (&cli{t: t, to: to}).do },
}

func (c *cli) do(operation string, args ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	c.t.Cleanup(cancel)
	cmd, err := c.command(ctx)
	if err != nil {
		return nil, err
	}
	// EXISTS leads it to the key's server, and has that server accept the connection, which a hit needs.
	switch operation {
	case "get", "pipeline":
		return replies(cmd, len(args), "EXISTS "+args[0]+"\nGET "+strings.Join(args, "\nGET "))
	case "set":
		lines, err := replies(cmd, 1, "SET "+strings.Join(args, " "))
		if err == nil && lines[0] != "OK" {
			err = fmt.Errorf("SET: %s", lines[0])
		}
		return nil, err
	case "transaction":
		return replies(cmd, 2, fmt.Sprintf("EXISTS %s\nMULTI\nINCR %[1]s\nGET %[1]s\nEXEC", args[0]))
	case "pop":
		return replies(cmd, 1, "BLPOP "+args[0]+" 0")
	case "subscribe":
		return nil, c.subscribe(cmd, cancel, args[0])
	default:
		return c.receive()
	}
}

// command asks a Sentinel for the master, as a script would.
func (c *cli) command(ctx context.Context) (*exec.Cmd, error) {
	at := func(host, port string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, "redis-cli", "-c", "-h", host, "-p", port, "-n", strconv.Itoa(c.to.DB))
		if c.to.Password != "" {
			cmd.Env = []string{"REDISCLI_AUTH=" + c.to.Password}
		}
		return cmd
	}
	cmd := at(c.to.Host, strconv.Itoa(c.to.Port))
	if c.to.Topology != sentinel {
		return cmd, nil
	}
	master, err := replies(cmd, 2, "SENTINEL GET-MASTER-ADDR-BY-NAME "+c.to.Master)
	if err != nil {
		return nil, err
	}
	return at(master[0], master[1]), nil
}

// replies returns the last lines that a script prints.
func replies(cmd *exec.Cmd, n int, script string) ([]string, error) {
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(script+"\n"), &complaints
	output, err := cmd.Output()
	lines := slices.DeleteFunc(strings.Split(strings.TrimSuffix(string(output), "\n"), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "-> Redirected")
	})
	if err != nil || complaints.Len() > 0 || len(lines) < n {
		return nil, fmt.Errorf("redis-cli printed %q and %q: %w", output, &complaints, err)
	}
	return lines[len(lines)-n:], nil
}

func (c *cli) subscribe(cmd *exec.Cmd, kill func(), channel string) error {
	cmd.Args = append(cmd.Args, "SUBSCRIBE", channel)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	lines := bufio.NewScanner(output)
	payload := func() string { // after the lines of the kind and the channel
		for range 3 {
			lines.Scan()
		}
		return lines.Text()
	}
	c.receive = func() ([]string, error) {
		message := payload()
		kill()
		_ = cmd.Wait()
		return []string{message}, nil
	}
	if count := payload(); count != "1" {
		return fmt.Errorf("SUBSCRIBE: %q", count)
	}
	return nil
}
