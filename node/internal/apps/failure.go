package apps

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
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
// if there are none. A ResourceInfo names each store, and one with no name
// stands for all else that failed.
func Unconfirmed(failures []Failure) error {
	if len(failures) == 0 {
		return nil
	}
	slices.SortFunc(failures, func(a, b Failure) int { return strings.Compare(a.tier.store, b.tier.store) })
	failures = slices.CompactFunc(failures, func(a, b Failure) bool { return a.tier.store == b.tier.store })
	var texts []string
	var details []protoadapt.MessageV1
	for i, f := range failures {
		if i == maxDescribed {
			texts, details = append(texts, fmt.Sprintf("and %d more", len(failures)-i)), append(details, &errdetails.ResourceInfo{})
			break
		}
		texts, details = append(texts, f.String()), append(details, &errdetails.ResourceInfo{ResourceName: f.tier.store})
	}
	result, err := status.New(codes.Unavailable, strings.Join(texts, "; ")).WithDetails(details...)
	return cmp.Or(err, result.Err())
}
