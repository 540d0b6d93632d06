// Package trial makes all the secrets and certificates that a cluster needs.
package trial

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/hotkey/hotkey/internal/wire"
)

// The files that Write makes, besides each app's TokenFile.
const (
	CA         = "ca.pem"
	NodeCert   = "node.pem"
	NodeKey    = "node-key.pem"
	ClientCert = "client.pem"
	ClientKey  = "client-key.pem"
	Secret     = "cluster-secret"
	AdminToken = "admin-token"
	ReadToken  = "read-token"
	AppTokens  = "app-tokens"
)

// TokenFile names the file that holds one app's token alone.
func TokenFile(app string) string { return app + ".token" }

const validity = 365 * 24 * time.Hour

var hostPattern = regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*$`)

// Write fills a new or empty directory with files that only their owner can
// read. The nodes' certificate is for loopback and the hosts. The authority's
// key is not kept, so nobody can make another certificate under it.
func Write(dir string, hosts, apps []string) error {
	files, err := certificates(append([]string{"localhost", "127.0.0.1", "::1"}, hosts...))
	if err != nil {
		return err
	}
	for _, name := range []string{Secret, AdminToken, ReadToken} {
		files[name] = rand.Text() + "\n"
	}
	files[AppTokens] = ""
	for _, app := range apps {
		if err := wire.CheckName("app", app); err != nil {
			return err
		}
		files[TokenFile(app)] = rand.Text() + "\n"
		files[AppTokens] += app + ":" + files[TokenFile(app)]
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if present, err := os.ReadDir(dir); err != nil || len(present) > 0 {
		return errors.Join(err, fmt.Errorf("%s is not empty, and secrets are never overwritten; name a new directory", dir))
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func certificates(hosts []string) (map[string]string, error) {
	// A name of its own keeps two authorities apart while both are trusted.
	authority := template("hotkey trial authority " + rand.Text()[:8])
	authority.IsCA, authority.MaxPathLenZero, authority.KeyUsage = true, true, x509.KeyUsageCertSign
	// Nodes are each other's clients.
	node := template("hotkey node", x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	for _, host := range hosts {
		switch ip := net.ParseIP(host); {
		case ip != nil:
			node.IPAddresses = append(node.IPAddresses, ip)
		case hostPattern.MatchString(host):
			node.DNSNames = append(node.DNSNames, host)
		default:
			return nil, fmt.Errorf("the host %q is not an IP address or a name; give it without a port", host)
		}
	}

	files := map[string]string{}
	var signer *ecdsa.PrivateKey
	for _, pair := range []struct {
		template  *x509.Certificate
		cert, key string
	}{
		{authority, CA, ""},
		{node, NodeCert, NodeKey},
		{template("hotkey client", x509.ExtKeyUsageClientAuth), ClientCert, ClientKey},
	} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		if pair.template == authority {
			signer = key
		}
		cert, certErr := x509.CreateCertificate(rand.Reader, pair.template, authority, key.Public(), signer)
		private, keyErr := x509.MarshalPKCS8PrivateKey(key)
		if err := errors.Join(certErr, keyErr); err != nil {
			return nil, err
		}
		files[pair.cert] = encode("CERTIFICATE", cert)
		if pair.key != "" {
			files[pair.key] = encode("PRIVATE KEY", private)
		}
	}
	return files, nil
}

func template(name string, uses ...x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(validity),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: uses,
		// Strict verifiers, such as Python's, want a key id on every certificate.
		BasicConstraintsValid: true, SubjectKeyId: []byte(rand.Text()[:20]),
	}
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
