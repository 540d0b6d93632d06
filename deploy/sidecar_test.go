package deploy_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

const proxyPort, proxyHTTPPort, redisPort = "7379", "7679", "6379"

// sidecar is how a platform would start the proxy, and the secrets that it would mount.
type sidecar struct {
	container
	files []string
}

var sidecars = map[string]func(*testing.T, string) sidecar{"compose.yaml": composeSidecar, "kubernetes.yaml": kubernetesSidecar}

func composeSidecar(t *testing.T, text string) (s sidecar) {
	var file struct {
		Services struct {
			Proxy struct {
				Command     []string
				Environment map[string]string
				Volumes     []struct{ Source string }
			} `yaml:"shop-proxy"`
			Shop struct {
				NetworkMode string `yaml:"network_mode"`
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(text), &file))
	proxy := file.Services.Proxy
	require.Equal(t, "service:shop-proxy", file.Services.Shop.NetworkMode)
	s.args = proxy.Command
	for name, value := range proxy.Environment {
		s.env = append(s.env, name+"="+value)
	}
	for _, volume := range proxy.Volumes {
		s.files = append(s.files, filepath.Base(volume.Source))
	}
	return s
}

func kubernetesSidecar(t *testing.T, text string) (s sidecar) {
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct {
					Sidecars []podContainer `yaml:"initContainers"`
					Volumes  []struct {
						Secret struct{ Items []struct{ Key string } }
					}
				}
			}
		}
	}
	document := text[strings.LastIndex(text, "\n---\n"):]
	require.NoError(t, yaml.Unmarshal([]byte(document), &deployment))
	pod := deployment.Spec.Template.Spec
	proxy := pod.Sidecars[0]
	s.args, s.probes = proxy.Args, []string{proxy.Startup.HTTPGet.Path, proxy.Liveness.HTTPGet.Path}
	for _, variable := range proxy.Env { // from the Secret that the comment makes
		value := regexp.MustCompile(`--from-literal=` + variable.ValueFrom.SecretKeyRef.Key + `=(\S+)`).FindStringSubmatch(document)[1]
		s.env = append(s.env, variable.Name+"="+value)
	}
	for _, item := range pod.Volumes[0].Secret.Items {
		s.files = append(s.files, item.Key)
	}
	return s
}

// runSidecar pins a key, and waits until the proxy has heard of that and serves it from memory.
func runSidecar(t *testing.T, s sidecar, node *machine) {
	require.ElementsMatch(t, []string{trial.CA, trial.TokenFile("shop")}, s.files)
	mounted := t.TempDir()
	for _, name := range s.files {
		require.NoError(t, os.WriteFile(filepath.Join(mounted, name), []byte(secret(node.secrets, name)), 0o600))
	}
	server := redistest.Start(t)
	addresses := map[string]string{
		proxyPort: freeport.Address(t), proxyHTTPPort: freeport.Address(t), redisPort: server.Addr(), grpcPort: node.addresses[grpcPort],
	}
	move := func(settings []string) (moved []string) {
		for _, setting := range settings {
			setting = regexp.MustCompile(`[\w.-]+:\d+`).ReplaceAllStringFunc(setting, func(found string) string {
				_, port, _ := strings.Cut(found, ":")
				require.Contains(t, addresses, port)
				return addresses[port]
			})
			moved = append(moved, strings.Replace(setting, "=/etc/hotkey/", "="+mounted+"/", 1))
		}
		return moved
	}
	proxy := exec.CommandContext(t.Context(), node.binary, move(s.args)...)
	proxy.Env, proxy.Stderr = move(s.env), t.Output()
	require.NoError(t, proxy.Start())
	t.Cleanup(func() { _ = proxy.Wait() })

	pinned, err := node.command("pin", "--app", "shop", "product:42").CombinedOutput()
	require.NoError(t, err, "%s", pinned)
	rdb, direct := redis.NewClient(&redis.Options{Addr: addresses[proxyPort]}), server.Client()
	defer rdb.Close()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, direct.ConfigResetStat(t.Context()).Err())
		require.NoError(c, rdb.Exists(t.Context(), "product:42").Err())
		require.NotContains(c, direct.Info(t.Context(), "commandstats").Val(), "cmdstat_exists")
	}, patience, 20*time.Millisecond)

	for _, path := range s.probes {
		response, err := http.Get("http://" + addresses[proxyHTTPPort] + path)
		require.NoError(t, err)
		response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode, path)
	}
}
