// Package grpclimit applies an app's limits to the calls of a gRPC server.
package grpclimit

import (
	"context"
	"net/netip"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/limitkey"
)

// Key names what a call counts against. The empty key exempts the call.
type Key func(ctx context.Context, fullMethod string) string

// Unary counts each call against its key, and fails those over the key's limit
// with RESOURCE_EXHAUSTED and a RetryInfo detail.
func Unary(c *client.Client, key Key) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if err := check(ctx, c, key(ctx, info.FullMethod)); err != nil {
			return nil, err
		}
		return next(ctx, request)
	}
}

// Stream is Unary for the opening of streams. Their messages are not counted.
func Stream(c *client.Client, key Key) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		ctx := stream.Context()
		if err := check(ctx, c, key(ctx, info.FullMethod)); err != nil {
			return err
		}
		return next(server, stream)
	}
}

func check(ctx context.Context, c *client.Client, key string) error {
	if key == "" {
		return nil
	}
	allowed, wait := c.Check(key)
	if allowed {
		return nil
	}
	// gRPC's own retries read the trailer, and not the detail. It fails only if the call has ended.
	milliseconds := (wait + time.Millisecond - 1).Milliseconds()
	_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", strconv.FormatInt(milliseconds, 10)))
	refusal, err := status.New(codes.ResourceExhausted, "too many requests").
		WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	if err != nil {
		return err
	}
	return refusal.Err()
}

// ByAddress gives keys such as "addr:192.0.2.1" and "addr:2001:db8::/64". It
// believes x-forwarded-for only as far as the given proxies wrote it.
func ByAddress(proxies ...netip.Prefix) Key {
	return func(ctx context.Context, _ string) string { return limitkey.Address(caller(ctx, proxies)) }
}

// ByUser gives keys such as "user:42". The id must be authenticated, or a caller
// could use up another's limit. Where it is empty, the key is
// "user:anonymous/192.0.2.1", with the address found as by ByAddress.
func ByUser(id func(context.Context) string, proxies ...netip.Prefix) Key {
	return func(ctx context.Context, _ string) string { return limitkey.User(id(ctx), caller(ctx, proxies)) }
}

// ByEndpoint gives keys such as "endpoint:/shop.v1.Shop/Buy".
func ByEndpoint() Key {
	return func(_ context.Context, fullMethod string) string { return limitkey.Endpoint(fullMethod) }
}

func caller(ctx context.Context, proxies []netip.Prefix) string {
	var address string
	if p, ok := peer.FromContext(ctx); ok && p.Addr != nil {
		address = p.Addr.String()
	}
	return limitkey.Caller(address, metadata.ValueFromIncomingContext(ctx, "x-forwarded-for"), proxies)
}
