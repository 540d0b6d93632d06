package auth

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"

	"github.com/hotkey/hotkey/internal/credentials"
)

// loadTLS returns one configuration for both serving and dialling peers.
func (c Config) loadTLS() (*tls.Config, error) {
	files := credentials.TLSFiles{CA: c.TLSCA, Cert: c.TLSCert, Key: c.TLSKey}
	config, err := files.Load(&tls.Config{ServerName: c.TLSServerName, MinVersion: tls.VersionTLS12})
	if err == nil && c.MutualTLS {
		// Probes have no certificate, so it is each call that requires one.
		config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, config.RootCAs
	}
	return config, err
}

// ServerTLS returns a configuration that follows the files, or nil without TLS.
func (g *Guard) ServerTLS() *tls.Config {
	if g.tls == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return g.tls.get(), nil }}
}

// reviewCertificate checks the node's certificate as its peers will, because
// their refusals show only in their own logs.
func (g *Guard) reviewCertificate(advertised string) {
	if g.tls == nil {
		return
	}
	config := g.tls.get()
	pair := config.Certificates[0]
	host, _, _ := net.SplitHostPort(advertised)
	options := x509.VerifyOptions{DNSName: cmp.Or(config.ServerName, host), Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
	for _, der := range pair.Certificate[1:] {
		if intermediate, err := x509.ParseCertificate(der); err == nil {
			options.Intermediates.AddCert(intermediate)
		}
	}
	_, err := pair.Leaf.Verify(options)
	if err == nil && g.config.MutualTLS {
		options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
		_, err = pair.Leaf.Verify(options)
	}
	if err != nil {
		g.log.Warn("other nodes will refuse this node's certificate; check --tls-ca and --advertise", "error", err)
		return
	}
	g.log.Info("serving TLS", "subject", pair.Leaf.Subject.String(), "expires", pair.Leaf.NotAfter, "mutual", g.config.MutualTLS)
}
