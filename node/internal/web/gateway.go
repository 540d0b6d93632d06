package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	maxBody     = 4 << 20 // as for a gRPC message
	callTimeout = 30 * time.Second
)

var errTooLarge = status.Errorf(codes.OutOfRange, "the request is larger than the limit of %d MiB", maxBody>>20)

var httpStatus = map[codes.Code]int{
	codes.InvalidArgument:    http.StatusBadRequest,
	codes.FailedPrecondition: http.StatusBadRequest,
	codes.Unauthenticated:    http.StatusUnauthorized,
	codes.PermissionDenied:   http.StatusForbidden,
	codes.NotFound:           http.StatusNotFound,
	codes.Aborted:            http.StatusConflict,
	codes.OutOfRange:         http.StatusRequestEntityTooLarge,
	codes.ResourceExhausted:  http.StatusTooManyRequests,
	codes.Unavailable:        http.StatusServiceUnavailable,
	codes.DeadlineExceeded:   http.StatusGatewayTimeout,
}

// gateway serves the unary methods of HotKeyService as JSON.
type gateway struct {
	api         pb.HotKeyServiceServer
	interceptor grpc.UnaryServerInterceptor
}

// jsonCall answers a JSON body with another, or with a gRPC status.
type jsonCall func(ctx context.Context, body []byte) ([]byte, error)

func (g gateway) routes() []Route {
	post := func(name, rpc string, call jsonCall) Route {
		return Route{Method: http.MethodPost, Path: "/api/" + name, Kind: Call, RPC: rpc, handler: call}
	}
	routes := []Route{
		post("GetRulesFile", pb.HotKeyService_GetRules_FullMethodName, g.getRulesFile),
		post("ApplyRulesFile", pb.HotKeyService_ApplyRules_FullMethodName, g.applyRulesFile),
	}
	service := pb.HotKeyService_ServiceDesc
	for _, method := range service.Methods {
		routes = append(routes, post(method.MethodName, "/"+service.ServiceName+"/"+method.MethodName, g.forward(method)))
	}
	return routes
}

func (g gateway) forward(method grpc.MethodDesc) jsonCall {
	return func(ctx context.Context, body []byte) ([]byte, error) {
		decode := func(request any) error { return invalid(protojson.Unmarshal(body, request.(proto.Message))) }
		response, err := method.Handler(g.api, ctx, decode, g.interceptor)
		if err != nil {
			return nil, err
		}
		return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(response.(proto.Message))
	}
}

// invoke calls one method through the interceptor, for a caller that has its request as a message.
func invoke[Request, Response any](ctx context.Context, g gateway, rpc string,
	method func(context.Context, *Request) (*Response, error), request *Request,
) (*Response, error) {
	response, err := g.interceptor(ctx, request, &grpc.UnaryServerInfo{Server: g.api, FullMethod: rpc},
		func(ctx context.Context, request any) (any, error) { return method(ctx, request.(*Request)) })
	if err != nil {
		return nil, err
	}
	return response.(*Response), nil
}

func (call jsonCall) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(asGRPC(r), callTimeout)
	defer cancel()
	w.Header().Set("Content-Type", "application/json")
	body, err := readBody(w, r)
	if err == nil {
		body, err = call(ctx, body)
	}
	if err != nil {
		failure := status.Convert(err)
		if failure.Code() == codes.Unauthenticated {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		w.WriteHeader(cmp.Or(httpStatus[failure.Code()], http.StatusInternalServerError))
		body, _ = json.Marshal(map[string]string{"code": failure.Code().String(), "message": failure.Message()})
	}
	_, _ = w.Write(body)
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	// The server itself sets no deadline on bodies, as a CPU profile may take minutes.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(callTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	}
	return body, invalid(err)
}

// asGRPC gives a request's token, address and TLS state the form that they have in a gRPC call.
func asGRPC(r *http.Request) context.Context {
	address, _ := netip.ParseAddrPort(r.RemoteAddr)
	caller := &peer.Peer{Addr: net.TCPAddrFromAddrPort(address)}
	if r.TLS != nil {
		caller.AuthInfo = credentials.TLSInfo{State: *r.TLS}
	}
	headers := metadata.MD{}
	headers.Set("authorization", r.Header.Values("Authorization")...)
	return metadata.NewIncomingContext(peer.NewContext(r.Context(), caller), headers)
}

// invalid blames an error, which may be nil, on the request.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.InvalidArgument, err.Error())
}
