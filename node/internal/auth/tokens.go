package auth

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"

	"github.com/hotkey/hotkey/internal/credentials"
)

// role is what a token stands for.
type role struct {
	name string // for the log
	app  string // the one app that it reaches; empty for an admin
}

func (r role) isAdmin() bool { return r.app == "" }

// token keeps only a digest, so that all comparisons are of one length.
type token struct {
	role
	digest [sha256.Size]byte
}

type tokens []token

func (g *Guard) loadTokens() (all tokens, err error) {
	admins, err := credentials.List(g.config.AdminToken, g.config.AdminTokenFile)
	if err != nil {
		return nil, fmt.Errorf("admin: %w", err)
	}
	apps, err := credentials.List(g.config.AppToken, g.config.AppTokenFile)
	if err != nil {
		return nil, fmt.Errorf("app: %w", err)
	}
	for i, entry := range slices.Concat(admins, apps) {
		r := role{name: cmp.Or(entry.Name, "admin")}
		if i >= len(admins) {
			if entry.Name == "" {
				return nil, errors.New("an app token must be written APP:TOKEN")
			}
			r = role{name: "app " + entry.Name, app: entry.Name}
		}
		if other, found := all.find(entry.Value); found && other != r {
			return nil, fmt.Errorf("%q and %q have the same token; give each its own", other.name, r.name)
		}
		if g.secrets.get().has(entry.Value) {
			return nil, fmt.Errorf("the token of %q is the cluster secret; give it its own", r.name)
		}
		all = append(all, token{r, sha256.Sum256([]byte(entry.Value))})
	}
	return all, nil
}

// find takes the same time however near a guess is.
func (all tokens) find(presented string) (r role, found bool) {
	digest := sha256.Sum256([]byte(presented))
	for _, t := range all {
		if subtle.ConstantTimeCompare(t.digest[:], digest[:]) == 1 {
			r, found = t.role, true
		}
	}
	return r, found
}

func (all tokens) hasAdmin() bool { return slices.ContainsFunc(all, token.isAdmin) }
