// Package auth decides who may do what on a node, and logs who changed what.
// Which checks apply is fixed at the start: no change to a file turns one off.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync"

	"github.com/hotkey/hotkey/internal/clock"
)

// Config is node.Security, which explains its fields.
type Config struct {
	Secret, SecretFile                    string
	AdminToken, AdminTokenFile            string
	ReadToken, ReadTokenFile              string
	AppToken, AppTokenFile                string
	TLSCert, TLSKey, TLSCA, TLSServerName string
	MutualTLS                             bool
}

func (c Config) hasSecret() bool { return c.Secret != "" || c.SecretFile != "" }
func (c Config) hasAdmin() bool  { return c.AdminToken != "" || c.AdminTokenFile != "" }
func (c Config) hasTLS() bool    { return c.TLSCert != "" || c.TLSKey != "" }

// restricts reports whether callers are checked. Peers must then be checked too,
// or anyone could get round the checks by joining.
func (c Config) restricts() bool { return c.hasAdmin() || c.MutualTLS }

// Lacks lists what a node needs before it may listen beyond loopback.
func (c Config) Lacks() (lacks []string) {
	if !c.hasSecret() {
		lacks = append(lacks, "a cluster secret (--secret-file)")
	}
	if !c.hasTLS() {
		lacks = append(lacks, "TLS (--tls-cert, --tls-key)")
	}
	if !c.hasAdmin() {
		lacks = append(lacks, "an admin token (--admin-token-file)")
	}
	return lacks
}

// Check refuses settings that would protect less than they seem to.
func (c Config) Check(joins bool) error {
	switch {
	case !c.hasAdmin() && c.AppToken+c.AppTokenFile+c.ReadToken+c.ReadTokenFile != "":
		return errors.New("read tokens and app tokens need an admin token as well (--admin-token-file)")
	case !c.hasTLS() && (c.TLSCA != "" || c.TLSServerName != "" || c.MutualTLS):
		return errors.New("--tls-ca, --tls-server-name and --mutual-tls need --tls-cert and --tls-key")
	case c.MutualTLS && c.TLSCA == "":
		return errors.New("--mutual-tls needs --tls-ca, the authority of the clients' certificates")
	case c.restricts() && joins && !c.hasSecret():
		return errors.New("with tokens or --mutual-tls, --join needs a cluster secret (--secret-file), or anyone could join")
	}
	return nil
}

// Guard holds a node's current credentials. Those that are not configured are nil.
type Guard struct {
	config  Config
	log     *slog.Logger
	secrets *watched[secrets]
	tokens  *watched[tokens]
	tls     *watched[*tls.Config]
	streams sync.Map // for each that is open, a func() that checks it again
}

// New reads the credentials.
func New(config Config, log *slog.Logger) (g *Guard, err error) {
	if config.restricts() && !config.hasSecret() {
		config.Secret = rand.Text() // a lone node, which nobody can join
	}
	g = &Guard{config: config, log: log}
	if config.hasSecret() {
		if g.secrets, err = watch("cluster secret", config.loadSecrets, config.SecretFile); err != nil {
			return nil, err
		}
	}
	if config.hasAdmin() {
		if g.tokens, err = watch("tokens", g.loadTokens, config.AdminTokenFile, config.ReadTokenFile, config.AppTokenFile); err != nil {
			return nil, err
		}
		// Later the list may run empty, so that the last token can be revoked.
		if !g.tokens.get().hasAdmin() {
			return nil, errors.New("the admin token is empty")
		}
	}
	if config.hasTLS() {
		if g.tls, err = watch("certificates", config.loadTLS, config.TLSCert, config.TLSKey, config.TLSCA); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// Run takes up changes to the files until ctx ends. It passes new gossip keys to rekey.
func (g *Guard) Run(ctx context.Context, advertised string, rekey func([][]byte) error) {
	g.reviewCertificate(advertised)
	for clock.Sleep(ctx, pollEvery) {
		if g.secrets.poll(g.log) {
			g.recheckStreams()
			if err := rekey(g.GossipKeys()); err != nil {
				g.log.Error("cannot change the gossip keys", "error", err)
			}
		}
		if g.tokens.poll(g.log) {
			g.recheckStreams()
		}
		if g.tls.poll(g.log) {
			g.reviewCertificate(advertised)
		}
	}
}
