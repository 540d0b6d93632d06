package peer

import (
	"fmt"
	"hash/maphash"
	"log"
	"math/bits"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/hotkey/hotkey/bench/internal/rig"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	bareVariable = "BENCH_BARE_SERVER_KEYS"
	bareReady    = "listening on "
)

// StartBare starts this program again, as a bare server with room for so many keys.
func StartBare(r *rig.Rig, keys int) (process rig.Process, address string) {
	return startSelf(r, bareVariable, strconv.Itoa(keys))
}

func startSelf(r *rig.Rig, variable, value string) (process rig.Process, address string) {
	self, err := os.Executable()
	require.NoError(r, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), variable+"="+value)
	process, line := r.Start(cmd, bareReady)
	return process, strings.TrimSpace(strings.TrimPrefix(line, bareReady))
}

// ServeIfBare never returns in a process that StartBare or StartRelay started. Call it first in main.
func ServeIfBare() {
	keys, _ := strconv.Atoi(os.Getenv(bareVariable))
	relayTo := os.Getenv(relayVariable)
	if keys == 0 && relayTo == "" {
		return
	}
	listener, err := net.Listen("tcp", rig.FreePort)
	if err != nil {
		log.Fatal(err)
	}
	if fmt.Println(bareReady + listener.Addr().String()); relayTo != "" {
		serveRelay(listener, relayTo)
	}
	server := grpc.NewServer(grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(4<<20)) // as a node has
	pb.RegisterLinkServiceServer(server, &bare{seed: maphash.MakeSeed(), slots: make([]slot, 2<<bits.Len(uint(keys)))})
	log.Fatal(server.Serve(listener))
}

// bare adds the reports of one link at a time into a flat table, with no rules,
// windows, locks or checks.
type bare struct {
	pb.UnimplementedLinkServiceServer
	seed  maphash.Seed
	slots []slot
}

type slot struct{ fingerprint, count uint64 }

func (b *bare) Link(stream pb.LinkService_LinkServer) error {
	for {
		frame, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, message := range frame.GetMessages() {
			b.count(message.GetReport())
			if ping := message.GetPing(); ping != nil {
				if err := stream.Send(&pb.LinkResponse{Messages: []*pb.Down{{Body: &pb.Down_Pong{Pong: ping.GetSent()}}}}); err != nil {
					return err
				}
			}
		}
	}
}

func (b *bare) count(batch *pb.Batch) {
	rest, mask := batch.GetKeys(), uint64(len(b.slots)-1)
	for i, length := range batch.GetLengths() {
		fingerprint := maphash.Bytes(b.seed, rest[:length])
		rest = rest[length:]
		at := fingerprint & mask
		for b.slots[at].count > 0 && b.slots[at].fingerprint != fingerprint {
			at = (at + 1) & mask
		}
		b.slots[at] = slot{fingerprint, b.slots[at].count + uint64(batch.Counts[i])}
	}
}
