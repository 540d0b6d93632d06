package inflight

import (
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// A weight estimates the bytes of memory that something takes while a node works on it.
const (
	byteWeight   = 4   // as received, made contiguous, decoded, and passed on
	entryWeight  = 128 // of a list: a key, an access, a rule
	packedWeight = 16  // for each byte of a packed list of numbers
	callWeight   = 16 << 10

	listedKeyWeight = 512
	// The largest hot set is listed alone, yet leaves its app room for other calls.
	maxHotListWeight = maxCallWeight * 3 / 4
	otherListWeight  = 8 << 20
	episodesWeight   = 16 << 20
	totalsWeight     = 512 << 10
)

// answerWeight is the weight of all that a call needs besides its request.
func (g Gate) answerWeight(method, app string) int {
	switch method {
	case pb.HotKeyService_ListHotKeys_FullMethodName, pb.PeerService_ListHotKeys_FullMethodName:
		keys, bytes := g.hotSet(app)
		return min(callWeight+keys*listedKeyWeight+bytes*byteWeight, maxHotListWeight)
	case pb.HotKeyService_GetRules_FullMethodName, pb.HotKeyService_ListClients_FullMethodName, pb.HotKeyService_ListEvents_FullMethodName:
		return otherListWeight
	case pb.HotKeyService_ListEpisodes_FullMethodName, pb.PeerService_ListEpisodes_FullMethodName:
		return episodesWeight
	case pb.HotKeyService_ListTotals_FullMethodName, pb.PeerService_ListTotals_FullMethodName:
		return totalsWeight
	}
	return callWeight
}

// WeighJSON describes a JSON request. Like weighProto, it leaves it to the
// decoder to refuse one that is malformed.
func WeighJSON(body []byte) Request {
	var named struct{ App string }
	_ = json.Unmarshal(body, &named)
	return Request{App: named.App, size: len(body), weight: len(body)*byteWeight + bytes.Count(body, []byte(","))*entryWeight}
}

func weighProto(encoded []byte, message protoreflect.MessageDescriptor) Request {
	app, entries := scan(encoded, message)
	return Request{App: string(app), size: len(encoded), weight: len(encoded)*byteWeight + entries}
}

// scan returns a message's app, and the weight of the entries of all its lists.
// No request's type contains itself, so the depth is bounded.
func scan(encoded []byte, message protoreflect.MessageDescriptor) (app []byte, weight int) {
	for fields := message.Fields(); len(encoded) > 0; {
		number, kind, length := protowire.ConsumeField(encoded)
		if length < 0 {
			break
		}
		field, whole := fields.ByNumber(number), encoded[:length]
		if encoded = encoded[length:]; field == nil {
			continue
		}
		if field.IsList() {
			weight += entryWeight
		}
		if kind != protowire.BytesType {
			continue
		}
		_, _, tag := protowire.ConsumeTag(whole)
		switch value, _ := protowire.ConsumeBytes(whole[tag:]); {
		case field.Message() != nil:
			_, inner := scan(value, field.Message())
			weight += inner
		case field.IsPacked():
			weight += len(value) * packedWeight
		case field.Name() == "app":
			app = value
		}
	}
	return app, weight
}
