package deploy_test

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
)

const (
	grpcPort, gossipPort, httpPort = "7401", "7501", "7601"

	patience = time.Minute
)

// TestManifestsStartASecuredCluster runs real nodes with each manifest's flags
// and variables. Only paths and addresses are moved, to the test's own.
func TestManifestsStartASecuredCluster(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "hotkey")
	output, err := exec.Command("go", "build", "-o", binary, "../cmd/hotkey").CombinedOutput()
	require.NoError(t, err, "%s", output)

	for path, read := range map[string]func(*testing.T, string, string) []container{"compose.yaml": readCompose, "kubernetes.yaml": readKubernetes} {
		for name, readToken := range map[string]bool{path: true, path + " with no read token": false} {
			t.Run(name, func(t *testing.T) {
				text, hosts := readManifest(t, path)
				require.NotContains(t, strings.ToLower(text), "insecure")
				secrets := t.TempDir()
				require.NoError(t, exec.Command(binary, "secrets", secrets, "--hosts", hosts).Run())
				if !readToken {
					require.NoError(t, os.Remove(filepath.Join(secrets, trial.ReadToken)))
				}
				nodes := runCluster(t, binary, secrets, read(t, text, secrets))
				if readToken {
					t.Run("sidecar", func(t *testing.T) { runSidecar(t, sidecars[path](t, text), nodes[0]) })
				}
			})
		}
	}
}

func runCluster(t *testing.T, binary, secrets string, containers []container) (machines []*machine) {
	require.Len(t, containers, 3)
	for range containers {
		machines = append(machines, newMachine(t, binary, secrets))
	}
	for i, m := range machines {
		m.start(containers[i], machines)
	}
	for i, m := range machines {
		m.check(containers[i])
	}
	return machines
}

// machine stands in for one container.
type machine struct {
	t               *testing.T
	binary, secrets string
	addresses       map[string]string // by the port in the manifest
	env             []string
}

func newMachine(t *testing.T, binary, secrets string) *machine {
	m := &machine{t: t, binary: binary, secrets: secrets, addresses: map[string]string{}}
	for _, port := range []string{grpcPort, gossipPort, httpPort} {
		m.addresses[port] = freeport.Address(t)
	}
	return m
}

func (m *machine) start(c container, all []*machine) {
	var seeds []string
	for _, other := range all {
		seeds = append(seeds, other.addresses[gossipPort])
	}
	paths := strings.NewReplacer("=/etc/hotkey/", "="+m.secrets+"/", "=/data", "="+m.t.TempDir())
	address := regexp.MustCompile(`[\w.-]+:(\d+)`)
	move := func(settings []string) (moved []string) {
		for _, setting := range settings {
			isJoin := strings.HasPrefix(setting, "--join=") || strings.HasPrefix(setting, "HOTKEY_JOIN=")
			moved = append(moved, paths.Replace(address.ReplaceAllStringFunc(setting, func(found string) string {
				_, port, _ := strings.Cut(found, ":")
				require.Contains(m.t, m.addresses, port)
				if isJoin && port == gossipPort {
					return strings.Join(seeds, ",")
				}
				return m.addresses[port]
			})))
		}
		return moved
	}
	m.env = move(c.env)
	node := m.command(move(c.args)...)
	node.Stderr = m.t.Output()
	require.NoError(m.t, node.Start())
	m.t.Cleanup(func() { _ = node.Wait() })
}

func (m *machine) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(m.t.Context(), m.binary, args...)
	command.Env = m.env
	return command
}

func (m *machine) check(c container) {
	t := m.t
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		output, err := m.command("members", "--json").Output()
		require.NoError(t, err)
		var members []struct{ State string }
		require.NoError(t, json.Unmarshal(output, &members))
		require.Equal(t, slices.Repeat([]struct{ State string }{{"serving"}}, 3), members)
	}, patience, 100*time.Millisecond)

	refusal, err := m.command("members", "--token-file=").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(refusal), "needs a token")

	if secret(m.secrets, trial.ReadToken) != "" {
		output, err := m.command("members", "--token-file", filepath.Join(m.secrets, trial.ReadToken)).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}

	// The certificate must hold for the name that the manifest advertises.
	advertised := regexp.MustCompile(`--advertise=(\S+):`).FindStringSubmatch(strings.Join(c.args, " "))[1]
	secure, err := credentials.TLSFiles{CA: filepath.Join(m.secrets, trial.CA)}.Load(&tls.Config{ServerName: advertised})
	require.NoError(t, err)
	web := http.Client{Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
	for _, path := range append(c.probes, "/") {
		response, err := web.Get("https://" + m.addresses[httpPort] + path)
		require.NoError(t, err)
		response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode, path)
	}
}
