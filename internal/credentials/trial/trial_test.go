package trial_test

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/credentials/trial"
)

func TestOnlyTheNodesCertificateServesTheHosts(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, trial.Write(dir, []string{"*.hotkey.test", "192.0.2.1"}, nil))
	verify := func(cert, key, host string) error {
		files := credentials.TLSFiles{CA: filepath.Join(dir, trial.CA), Cert: filepath.Join(dir, cert), Key: filepath.Join(dir, key)}
		config, err := files.Load(nil)
		require.NoError(t, err)
		_, err = config.Certificates[0].Leaf.Verify(x509.VerifyOptions{Roots: config.RootCAs, DNSName: host})
		return err
	}
	for _, host := range []string{"localhost", "127.0.0.1", "::1", "a.hotkey.test", "192.0.2.1"} {
		require.NoError(t, verify(trial.NodeCert, trial.NodeKey, host))
	}
	require.Error(t, verify(trial.NodeCert, trial.NodeKey, "other.test"))
	require.Error(t, verify(trial.ClientCert, trial.ClientKey, ""))
}

func TestFilesArePrivateAndNeverOverwritten(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "secrets")
	require.ErrorContains(t, trial.Write(dir, []string{"node:7401"}, nil), "without a port")
	require.ErrorContains(t, trial.Write(dir, nil, []string{"../shop"}), "app name")
	require.NoDirExists(t, dir)

	require.NoError(t, trial.Write(dir, nil, []string{"shop"}))
	require.ErrorContains(t, trial.Write(dir, nil, nil), "never overwritten")
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 10)
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode())
	}
}
