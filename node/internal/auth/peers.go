package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"slices"

	"google.golang.org/grpc"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/hotkey/hotkey/internal/credentials"
)

// secrets are the cluster's. A node sends with the first, and accepts them all.
type secrets []credentials.Entry

func (c Config) loadSecrets() (secrets, error) {
	entries, err := credentials.List(c.Secret, c.SecretFile)
	if err == nil && len(entries) == 0 {
		err = errors.New("it is empty")
	}
	return entries, err
}

func (s secrets) has(value string) bool {
	return slices.ContainsFunc(s, func(secret credentials.Entry) bool { return secret.Value == value })
}

// derive gives each use of a secret a value of its own, from which the secret cannot be had.
func derive(secret credentials.Entry, use string) []byte {
	mac := hmac.New(sha256.New, []byte(secret.Value))
	mac.Write([]byte(use))
	return mac.Sum(nil)
}

// GossipKeys returns the keys that encrypt gossip, the one to send with first.
func (g *Guard) GossipKeys() (keys [][]byte) {
	if g.secrets == nil {
		return nil
	}
	for _, secret := range g.secrets.get() {
		keys = append(keys, derive(secret, "hotkey gossip"))
	}
	return keys
}

// proof is the header that shows knowledge of a secret. Under TLS it is bound
// to one connection, and of no use to whoever receives it.
func proof(secret credentials.Entry, connection grpccredentials.AuthInfo) (header string, err error) {
	var binding []byte
	if info, secure := connection.(grpccredentials.TLSInfo); secure {
		binding, err = info.State.ExportKeyingMaterial("EXPERIMENTAL hotkey peer", nil, sha256.Size)
	}
	return "Peer " + hex.EncodeToString(derive(secret, "hotkey peer "+string(binding))), err
}

func (s secrets) accept(header string, connection grpccredentials.AuthInfo) bool {
	return slices.ContainsFunc(s, func(secret credentials.Entry) bool {
		want, err := proof(secret, connection)
		return err == nil && hmac.Equal([]byte(want), []byte(header))
	})
}

// PeerOptions returns the options with which to dial other nodes.
func (g *Guard) PeerOptions() []grpc.DialOption {
	transport := insecure.NewCredentials()
	if g.tls != nil {
		transport = credentials.FreshTLS(func() (*tls.Config, error) { return g.tls.get(), nil })
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transport)}
	if g.secrets == nil {
		return options
	}
	return append(options, grpc.WithPerRPCCredentials(credentials.Header(func(ctx context.Context) (string, error) {
		request, _ := grpccredentials.RequestInfoFromContext(ctx)
		return proof(g.secrets.get()[0], request.AuthInfo)
	})))
}
