package web

import (
	"cmp"
	"context"
	"encoding/json"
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

	"github.com/hotkey/hotkey/node/internal/inflight"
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
	gate        inflight.Gate
}

// jsonCall answers a JSON body with another, or with a gRPC status.
type jsonCall func(ctx context.Context, body []byte) ([]byte, error)

func (g gateway) routes() []Route {
	post := func(name, rpc string, call jsonCall) Route {
		return Route{Method: http.MethodPost, Path: "/api/" + name, Kind: Call, RPC: rpc, handler: g.serve(rpc, call)}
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

func (g gateway) serve(rpc string, call jsonCall) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(asGRPC(r), callTimeout)
		defer cancel()
		// The server itself sets no such deadlines, as a CPU profile may take minutes.
		connection := http.NewResponseController(w)
		_ = connection.SetReadDeadline(time.Now().Add(callTimeout))
		_ = connection.SetWriteDeadline(time.Now().Add(2 * callTimeout))
		w.Header().Set("Content-Type", "application/json")

		var body []byte
		release, err := g.gate.Admit(ctx, rpc, func() (_ inflight.Request, err error) {
			body, err = readBody(r)
			return inflight.WeighJSON(body), err
		})
		if err != nil {
			fail(w, err)
			return
		}
		defer release()
		if body, err = call(ctx, body); err != nil {
			fail(w, err)
			return
		}
		_, _ = w.Write(body)
	}
}

func fail(w http.ResponseWriter, err error) {
	failure := status.Convert(err)
	if failure.Code() == codes.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(cmp.Or(httpStatus[failure.Code()], http.StatusInternalServerError))
	_ = json.NewEncoder(w).Encode(map[string]string{"code": failure.Code().String(), "message": failure.Message()})
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if len(body) > maxBody {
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
