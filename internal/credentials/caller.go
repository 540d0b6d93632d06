package credentials

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// ErrPlaintextToken refuses to put a token on a network unencrypted.
var ErrPlaintextToken = errors.New("the token would travel unencrypted")

// Caller is what the SDK or a command presents to nodes. Its files are read
// again for each use.
type Caller struct {
	Token, TokenFile string
	// Either of these turns TLS on.
	TLS      *tls.Config
	TLSFiles TLSFiles
	// PlaintextToken lets the token go beyond loopback without TLS.
	PlaintextToken bool
}

func (c Caller) hasToken() bool { return c.Token != "" || c.TokenFile != "" }
func (c Caller) hasTLS() bool   { return c.TLS != nil || c.TLSFiles != TLSFiles{} }

// Check finds now what would fail each call to these addresses later.
func (c Caller) Check(addresses []string) error {
	if _, err := c.TLSFiles.Load(c.TLS); err != nil {
		return fmt.Errorf("TLS: %w", err)
	}
	if !c.hasToken() {
		return nil
	}
	for _, address := range addresses {
		if _, err := c.DialOptions(address); err != nil {
			return err
		}
	}
	_, err := c.token()
	return err
}

// DialOptions returns the options with which to dial one address.
func (c Caller) DialOptions(address string) ([]grpc.DialOption, error) {
	transport := insecure.NewCredentials()
	if c.hasTLS() {
		transport = FreshTLS(func() (*tls.Config, error) { return c.TLSFiles.Load(c.TLS) })
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transport)}
	if !c.hasToken() {
		return options, nil
	}
	if !c.hasTLS() && !c.PlaintextToken && !isLoopback(address) {
		return nil, fmt.Errorf("%w to %s; use TLS, or allow that with --plaintext-token (PlaintextToken in the SDK)", ErrPlaintextToken, address)
	}
	return append(options, grpc.WithPerRPCCredentials(Header(func(context.Context) (string, error) {
		token, err := c.token()
		return "Bearer " + token, err
	}))), nil
}

// token is the first of the list, so that a node's own file of tokens will do.
func (c Caller) token() (string, error) {
	entries, err := List(c.Token, c.TokenFile)
	if err != nil {
		return "", fmt.Errorf("token: %w", err)
	}
	if len(entries) == 0 {
		return "", errors.New("token: it is empty")
	}
	return entries[0].Value, nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Header makes the authorization header of each call.
type Header func(context.Context) (string, error)

func (h Header) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	value, err := h(ctx)
	return map[string]string{"authorization": value}, err
}

// RequireTransportSecurity is false because gRPC would make no exception for loopback.
func (Header) RequireTransportSecurity() bool { return false }
