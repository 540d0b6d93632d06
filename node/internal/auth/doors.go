package auth

import (
	"context"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/node/internal/inflight"
)

// Identify says who pays for a call, by its headers alone. It refuses only
// strangers: Unary and Stream decide the rest, and audit it.
func (g *Guard) Identify(ctx context.Context, method string) (inflight.Sender, error) {
	to := policy[method]
	r, err := g.admit(grpcCaller(ctx), to)
	switch {
	case status.Code(err) == codes.Unauthenticated:
		return inflight.Sender{}, err
	case r.kind == reader:
		return inflight.Sender{Account: "read tokens"}, nil // which is no app's name
	}
	return inflight.Sender{Account: r.app, Peer: to == peers}, nil
}

// Unary guards and audits a call, whether it came by gRPC or from the dashboard.
func (g *Guard) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	c, to := grpcCaller(ctx), policy[info.FullMethod]
	r, err := g.admit(c, to)
	if status.Code(err) == codes.Unauthenticated {
		return nil, err // and strangers cannot fill the log
	}
	if err == nil {
		err = r.checkRequest(to, request)
	}
	if err == nil {
		response, err = handler(ctx, request)
	}
	g.audit(c, r, request, response, err)
	if err != nil {
		return nil, err
	}
	r.censor(response)
	return response, nil
}

// Stream guards a stream, and ends it once its token or secret no longer holds.
func (g *Guard) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	c, to := grpcCaller(stream.Context()), policy[info.FullMethod]
	r, err := g.admit(c, to)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	recheck := func() {
		if now, err := g.admit(c, to); err != nil {
			end(err)
		} else if now.kind != r.kind || now.app != r.app {
			end(errWrongToken)
		}
	}
	g.streams.Store(ctx, recheck)
	defer g.streams.Delete(ctx)
	recheck() // or a change could fall between the first check and the entry
	return handler(server, &guardedStream{stream, ctx, r, to})
}

// recheckStreams ends the streams that a change of tokens or secrets has shut out.
func (g *Guard) recheckStreams() {
	for _, recheck := range g.streams.Range {
		recheck.(func())()
	}
}

type guardedStream struct {
	grpc.ServerStream
	ctx  context.Context
	role role
	to   audience
}

func (s *guardedStream) Context() context.Context { return s.ctx }

func (s *guardedStream) RecvMsg(request any) error {
	if err := s.ServerStream.RecvMsg(request); err != nil {
		return err
	}
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return s.role.checkRequest(s.to, request)
}

// AdminOnly guards an HTTP handler.
func (g *Guard) AdminOnly(next http.Handler) http.Handler { return g.only(admins, next) }

// ReadersOnly guards an HTTP handler that changes nothing, but shows every app.
func (g *Guard) ReadersOnly(next http.Handler) http.Handler { return g.only(readers, next) }

func (g *Guard) only(to audience, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := g.admit(httpCaller(r), to)
		switch refusal := status.Convert(err); refusal.Code() {
		case codes.OK:
			next.ServeHTTP(w, r)
		case codes.Unauthenticated:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, refusal.Message(), http.StatusUnauthorized)
		default:
			http.Error(w, refusal.Message(), http.StatusForbidden)
		}
	})
}
