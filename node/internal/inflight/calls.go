package inflight

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// Registrar returns a view of a server in which unary calls pass the gate. An
// interceptor would be too late: gRPC decodes a request before it calls one.
func (g Gate) Registrar(server grpc.ServiceRegistrar) grpc.ServiceRegistrar {
	return registrar{g, server}
}

type registrar struct {
	gate   Gate
	server grpc.ServiceRegistrar
}

func (r registrar) RegisterService(service *grpc.ServiceDesc, implementation any) {
	gated := *service
	gated.Methods = slices.Clone(service.Methods)
	for i, method := range gated.Methods {
		gated.Methods[i].Handler = r.gate.call("/"+service.ServiceName+"/"+method.MethodName, method.Handler)
	}
	r.server.RegisterService(&gated, implementation)
}

func (g Gate) call(method string, handler grpc.MethodHandler) grpc.MethodHandler {
	return func(server any, ctx context.Context, receive func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
		var release func()
		response, err := handler(server, ctx, func(into any) (err error) {
			request, raw := into.(proto.Message), &undecoded{}
			release, err = g.Admit(ctx, method, func() (Request, error) {
				if err := receive(raw); err != nil {
					return Request{}, err
				}
				return weighProto(raw.ReadOnlyData(), request.ProtoReflect().Descriptor()), nil
			})
			if err != nil {
				return err
			}
			return raw.decode(request)
		}, interceptor)
		if err == nil {
			return answer{response.(proto.Message), release}, nil
		}
		if release != nil {
			release()
		}
		return nil, err
	}
}
