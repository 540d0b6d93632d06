package credentials

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"google.golang.org/grpc/credentials"
)

// TLSFiles names PEM files.
type TLSFiles struct {
	// CA holds the authorities to trust, in place of the system's.
	CA string
	// Cert and Key are the certificate to present, and its private key.
	Cert, Key string
}

// Load returns a copy of base, which may be nil, with what the files hold now.
func (f TLSFiles) Load(base *tls.Config) (*tls.Config, error) {
	config := base.Clone()
	if config == nil {
		config = &tls.Config{}
	}
	if f.CA != "" {
		authorities, err := ReadFile(f.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.CA)
		}
	}
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("a certificate and its key go together, and only one is given")
	}
	if f.Cert != "" {
		cert, certErr := ReadFile(f.Cert)
		key, keyErr := ReadFile(f.Key)
		if err := errors.Join(certErr, keyErr); err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", f.Cert, f.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// FreshTLS secures each new connection with the configuration of that moment.
// A tls.Config has no hook through which its authorities could change.
func FreshTLS(current func() (*tls.Config, error)) credentials.TransportCredentials {
	return freshTLS{credentials.NewTLS(nil), current}
}

type freshTLS struct {
	credentials.TransportCredentials
	current func() (*tls.Config, error)
}

func (f freshTLS) Clone() credentials.TransportCredentials { return f }

func (f freshTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config, err := f.current()
	if err != nil {
		return nil, nil, err
	}
	if config.ServerName != "" {
		authority = config.ServerName
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, conn)
}
