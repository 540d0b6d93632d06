package auth

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hotkey/hotkey/internal/credentials"
)

// kind is what a token may do.
type kind int

const (
	admin  kind = iota // everything
	reader             // see every app and the metrics, and change nothing
	oneApp             // use one app, but not change its rules or pins
)

// role is what a token stands for.
type role struct {
	kind kind
	name string // for the log
	app  string // for oneApp
}

func newRole(k kind, entry credentials.Entry) (role, error) {
	switch {
	case k == admin:
		return role{name: cmp.Or(entry.Name, "admin")}, nil
	case k == reader:
		return role{kind: k, name: strings.TrimSpace("reader " + entry.Name)}, nil
	case entry.Name == "":
		return role{}, errors.New("an app token must be written APP:TOKEN")
	}
	return role{kind: k, name: "app " + entry.Name, app: entry.Name}, nil
}

func (r role) isAdmin() bool { return r.kind == admin }

// token keeps only a digest, so that all comparisons are of one length.
type token struct {
	role
	digest [sha256.Size]byte
}

type tokens []token

func (g *Guard) loadTokens() (all tokens, err error) {
	for _, source := range []struct {
		kind             kind
		what, text, file string
	}{
		{admin, "admin", g.config.AdminToken, g.config.AdminTokenFile},
		{reader, "read", g.config.ReadToken, g.config.ReadTokenFile},
		{oneApp, "app", g.config.AppToken, g.config.AppTokenFile},
	} {
		entries, err := credentials.List(source.text, source.file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source.what, err)
		}
		for _, entry := range entries {
			r, err := newRole(source.kind, entry)
			if err != nil {
				return nil, err
			}
			if other, found := all.find(entry.Value); found && other != r {
				return nil, fmt.Errorf("%q and %q have the same token; give each its own", other.name, r.name)
			}
			if g.secrets.get().has(entry.Value) {
				return nil, fmt.Errorf("the token of %q is the cluster secret; give it its own", r.name)
			}
			all = append(all, token{r, sha256.Sum256([]byte(entry.Value))})
		}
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
