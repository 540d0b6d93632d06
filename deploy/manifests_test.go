package deploy_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/internal/testkit/testtool"
)

// container is how a platform would start one node.
type container struct {
	args, env []string
	probes    []string // HTTPS paths
}

// readCompose takes the .env file from the opening comment. Those with no read token leave out its line.
func readCompose(t *testing.T, text, secrets string) (containers []container) {
	var readTokenFile string
	if secret(secrets, trial.ReadToken) != "" {
		readTokenFile = regexp.MustCompile(`echo READ_TOKEN_FILE=(\S+)`).FindStringSubmatch(text)[1]
	}
	text = strings.ReplaceAll(text, "${READ_TOKEN_FILE:-}", readTokenFile)
	var file struct {
		Services map[string]struct {
			Command, Profiles []string
			Environment       map[string]string
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(text), &file))
	for _, service := range file.Services {
		if len(service.Profiles) > 0 {
			continue
		}
		c := container{args: service.Command}
		for name, value := range service.Environment {
			c.env = append(c.env, name+"="+value)
		}
		containers = append(containers, c)
	}
	return containers
}

// secret returns "" for a file that is missing.
func secret(secrets, name string) string {
	content, _ := os.ReadFile(filepath.Join(secrets, name))
	return string(content)
}

type probe struct {
	HTTPGet struct{ Path, Scheme string } `yaml:"httpGet"`
}

type podContainer struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef struct {
				FieldPath string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
			SecretKeyRef struct {
				Key      string
				Optional bool
			} `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Startup   probe `yaml:"startupProbe"`
}

func readKubernetes(t *testing.T, text, secrets string) (containers []container) {
	// The Service and the StatefulSet share no field here, so one value takes both.
	var objects struct {
		Spec struct {
			PublishNotReady bool   `yaml:"publishNotReadyAddresses"`
			Policy          string `yaml:"podManagementPolicy"`
			Replicas        int
			MinReady        int `yaml:"minReadySeconds"`
			Template        struct {
				Spec struct{ Containers []podContainer }
			}
		}
	}
	for document := range strings.SplitSeq(text, "\n---\n") {
		if !strings.Contains(document, "\nkind: Deployment\n") {
			require.NoError(t, yaml.Unmarshal([]byte(document), &objects))
		}
	}
	require.True(t, objects.Spec.PublishNotReady, "pods must find each other before they are ready")
	require.Equal(t, "Parallel", objects.Spec.Policy)
	require.GreaterOrEqual(t, objects.Spec.MinReady, 30+5, "DNS is cached for 30 s, and clients then need 5 s")

	pod := objects.Spec.Template.Spec.Containers[0]
	for i := range objects.Spec.Replicas {
		fields := map[string]string{"metadata.name": fmt.Sprint("hotkey-", i), "metadata.namespace": "hotkey", "status.podIP": "127.0.0.1"}
		var c container
		args := strings.Join(pod.Args, " ")
		for _, variable := range pod.Env {
			value := variable.Value + fields[variable.ValueFrom.FieldRef.FieldPath]
			if ref := variable.ValueFrom.SecretKeyRef; ref.Key != "" {
				value = secret(secrets, ref.Key)
				require.True(t, value != "" || ref.Optional, "the Secret lacks %s", ref.Key)
			}
			c.env = append(c.env, variable.Name+"="+value)
			args = strings.ReplaceAll(args, "$("+variable.Name+")", value)
		}
		c.args = strings.Fields(args)
		for _, p := range []probe{pod.Liveness, pod.Readiness} {
			require.Equal(t, "HTTPS", p.HTTPGet.Scheme)
			c.probes = append(c.probes, p.HTTPGet.Path)
		}
		containers = append(containers, c)
	}
	return containers
}

// readManifest returns a manifest, and the hosts that its opening comment makes a certificate for.
func readManifest(t *testing.T, path string) (text, hosts string) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	match := regexp.MustCompile(`hotkey secrets secrets --hosts '?([^'\s]+)`).FindSubmatch(content)
	require.NotNil(t, match)
	return string(content), string(match[1])
}

// Only BuildKit sets TARGETARCH by itself.
func TestMakeImagePassesTheArchitecture(t *testing.T) {
	testtool.Find(t, "make")
	commands, err := exec.Command("make", "-C", "..", "-n", "image", "IMAGE_ARCH=arm64").CombinedOutput()
	require.NoError(t, err, "%s", commands)
	require.Contains(t, string(commands), "--platform linux/arm64 --build-arg TARGETARCH=arm64")
}
