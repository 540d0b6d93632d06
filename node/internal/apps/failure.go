package apps

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// maxDescribed keeps an error well within the size of a gRPC trailer.
const maxDescribed = 3

// Failure is a tier that may still hold old values.
type Failure struct {
	tier  tierID
	cause error
}

func (f Failure) String() string {
	if f.tier.store == "" {
		return fmt.Sprintf("cannot delete from a client's own tier for the prefix %.60q (%v): try again", f.tier.prefix, f.cause)
	}
	wayOut := "try again once it answers"
	if errors.Is(f.cause, errNoClient) {
		wayOut = "start a client that has it, or wait until its TTL has passed"
	}
	if f.tier.isRedis() {
		wayOut += ", or delete the entries there yourself and set tier_deleted"
	}
	return fmt.Sprintf("cannot delete from the store %q (%v): %s", f.tier.store, f.cause, wayOut)
}

// Unconfirmed returns the status of an invalidation with these failures, or nil
// if there are none. A ResourceInfo names the store of each one that it describes.
func Unconfirmed(failures []Failure) error {
	if len(failures) == 0 {
		return nil
	}
	slices.SortFunc(failures, func(a, b Failure) int { return strings.Compare(a.tier.store, b.tier.store) })
	failures = slices.CompactFunc(failures, func(a, b Failure) bool { return a.tier.store == b.tier.store })
	described := failures[:min(len(failures), maxDescribed)]
	var texts []string
	for _, f := range described {
		texts = append(texts, f.String())
	}
	if more := len(failures) - len(described); more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	result := status.New(codes.Unavailable, strings.Join(texts, "; "))
	for _, f := range described {
		result, _ = result.WithDetails(&errdetails.ResourceInfo{ResourceType: "store", ResourceName: f.tier.store}) // its text is UTF-8
	}
	return result.Err()
}
