package cluster

import (
	"context"
	"iter"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// callTimeout leaves a peer time to wait for its slowest client.
const callTimeout = lease.AckTimeout + 400*time.Millisecond

// Call is one method of PeerService, as this node does it and as a peer is asked for it.
type Call[Request, Response any] struct {
	Local  func(context.Context, Request) (Response, error)
	Remote func(pb.PeerServiceClient, context.Context, Request, ...grpc.CallOption) (Response, error)
}

// Answer is what one node said.
type Answer[Response any] struct {
	Node     string
	Response Response
	Err      error
}

// One asks one node.
func (call Call[Request, Response]) One(ctx context.Context, c *Cluster, node string, request Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if node == c.id {
		return call.Local(ctx, request)
	}
	p := c.State().peers[node]
	if p == nil {
		var none Response
		return none, status.Error(codes.Unavailable, "the node is not alive")
	}
	return call.Remote(p.client, ctx, request)
}

// Each sends the requests to their nodes all at once, and yields the answers as
// they come. Leaving the loop cancels the rest.
func (call Call[Request, Response]) Each(ctx context.Context, c *Cluster, requests map[string]Request) iter.Seq[Answer[Response]] {
	return func(yield func(Answer[Response]) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		answers := make(chan Answer[Response], len(requests))
		for node, request := range requests {
			go func() {
				response, err := call.One(ctx, c, node, request)
				answers <- Answer[Response]{node, response, err}
			}()
		}
		for range len(requests) {
			if !yield(<-answers) {
				return
			}
		}
	}
}

// All is Each with one request for all the nodes.
func (call Call[Request, Response]) All(ctx context.Context, c *Cluster, nodes []string, request Request) iter.Seq[Answer[Response]] {
	requests := make(map[string]Request, len(nodes))
	for _, node := range nodes {
		requests[node] = request
	}
	return call.Each(ctx, c, requests)
}
