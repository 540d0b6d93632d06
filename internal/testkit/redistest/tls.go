package redistest

import (
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/hotkey/hotkey/internal/credentials/trial"
)

// TLSServer is a server with a second port, for TLS.
type TLSServer struct {
	*Server
	TLSAddr string
	// CAFile and Roots have the authority of the server's certificate.
	CAFile string
	Roots  *x509.CertPool
}

// StartTLS is Start with a port for TLS, which asks clients for no certificate.
func StartTLS(t testing.TB, flags ...string) *TLSServer {
	t.Helper()
	dir := t.TempDir()
	must(t, trial.Write(dir, nil, nil))
	port := freePort(t)
	s := &TLSServer{TLSAddr: net.JoinHostPort(host, port), CAFile: filepath.Join(dir, trial.CA), Roots: x509.NewCertPool()}
	ca, err := os.ReadFile(s.CAFile)
	must(t, err)
	s.Roots.AppendCertsFromPEM(ca)
	s.Server = Start(t, append([]string{
		"--tls-port", port, "--tls-auth-clients", "no",
		"--tls-cert-file", filepath.Join(dir, trial.NodeCert), "--tls-key-file", filepath.Join(dir, trial.NodeKey),
	}, flags...)...)
	return s
}
