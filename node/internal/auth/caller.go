package auth

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

var (
	errClosed        = status.Error(codes.PermissionDenied, "nobody may call this method")
	errNotAdmin      = status.Error(codes.PermissionDenied, "this needs an admin token")
	errNotReader     = status.Error(codes.PermissionDenied, "this needs a read token or an admin token")
	errReadOnly      = status.Error(codes.PermissionDenied, "this token can only read")
	errNoCertificate = status.Error(codes.Unauthenticated, "this cluster needs a client certificate")
	errNoToken       = status.Error(codes.Unauthenticated, "this cluster needs a token, sent as `authorization: Bearer TOKEN`")
	errWrongToken    = status.Error(codes.Unauthenticated, "the token is wrong, or has been revoked")
	errNotPeer       = status.Error(codes.Unauthenticated, "only a node that has the cluster secret may call this")
)

// caller is what a request shows of its sender.
type caller struct {
	header     string
	address    string
	connection credentials.AuthInfo
}

func grpcCaller(ctx context.Context) (c caller) {
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) > 0 {
		c.header = headers[0]
	}
	if from, known := peer.FromContext(ctx); known {
		c.address, c.connection = from.Addr.String(), from.AuthInfo
	}
	return c
}

func httpCaller(r *http.Request) caller {
	c := caller{header: r.Header.Get("Authorization"), address: r.RemoteAddr}
	if r.TLS != nil {
		c.connection = credentials.TLSInfo{State: *r.TLS}
	}
	return c
}

// subject names the caller's certificate, if it showed one that was verified.
func (c caller) subject() (name string, verified bool) {
	info, _ := c.connection.(credentials.TLSInfo)
	if len(info.State.VerifiedChains) == 0 {
		return "", false
	}
	return info.State.VerifiedChains[0][0].Subject.String(), true
}

// admit returns the caller's role if it is among the audience. Where no tokens
// are configured, that is a nameless admin.
func (g *Guard) admit(c caller, to audience) (role, error) {
	switch to {
	case nobody:
		return role{}, errClosed
	case everyone:
		return role{}, nil
	}
	if _, verified := c.subject(); g.config.MutualTLS && !verified {
		return role{}, errNoCertificate
	}
	if to == peers && g.secrets != nil && !g.secrets.get().accept(c.header, c.connection) {
		return role{}, errNotPeer
	}
	if to == peers || g.tokens == nil {
		return role{}, nil
	}
	scheme, presented, _ := strings.Cut(c.header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return role{}, errNoToken
	}
	r, found := g.tokens.get().find(strings.TrimSpace(presented))
	switch {
	case !found:
		return role{}, errWrongToken
	case to == admins && !r.isAdmin():
		return r, errNotAdmin
	case to == readers && r.kind == oneApp:
		return r, errNotReader
	case to == ownApp && r.kind == reader:
		return r, errReadOnly
	}
	return r, nil
}
