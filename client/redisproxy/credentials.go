package redisproxy

import (
	"crypto/tls"
	"fmt"
	"strings"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/credentials"
)

// Files are read for each new connection, so that what they hold can be replaced.

func (c Config) password() (string, error) {
	if c.PasswordFile == "" {
		return c.Password, nil
	}
	content, err := credentials.ReadFile(c.PasswordFile)
	password := strings.TrimRight(string(content), "\n")
	if err == nil && password == "" {
		err = fmt.Errorf("%s is empty", c.PasswordFile)
	}
	return password, err
}

func (c Config) hasListenTLS() bool { return c.ListenTLS != client.TLSFiles{} }
func (c Config) hasRedisTLS() bool  { return c.RedisTLS != nil || c.RedisTLSFiles != client.TLSFiles{} }

// hasCertificate reports whether the proxy can prove to Redis who it is without a password.
func (c Config) hasCertificate() bool {
	return c.RedisTLSFiles.Cert != "" || c.RedisTLS != nil && (len(c.RedisTLS.Certificates) > 0 || c.RedisTLS.GetClientCertificate != nil)
}

func (c Config) hasSecrets() bool {
	return c.Username+c.Password+c.PasswordFile != "" || c.hasCertificate()
}

func (c Config) redisTLS() (*tls.Config, error) {
	return credentials.TLSFiles(c.RedisTLSFiles).Load(c.RedisTLS)
}

func (c Config) listenTLS() (*tls.Config, error) {
	config, err := credentials.TLSFiles(c.ListenTLS).Load(nil)
	if err == nil && config.RootCAs != nil {
		config.ClientCAs, config.ClientAuth = config.RootCAs, tls.RequireAndVerifyClientCert
	}
	return config, err
}
