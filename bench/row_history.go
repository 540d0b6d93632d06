package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// historyRow asks three nodes for episodes. The larger history is near the size at which the oldest make room.
func historyRow(b *bench) {
	for _, episodes := range size(b, []int{1200, 138_000}, []int{240}) {
		b.Within(func() { timeHistory(b, episodes) })
	}
}

func timeHistory(b *bench, episodes int) {
	b.InitialData = b.TempDir()
	path := filepath.Join(b.InitialData, "history.db")
	bytes := writeHistory(b, path, episodes)
	cluster, of := b.StartCluster(clusterSize, longRule), fmt.Sprintf(" of %s episodes (%s)", report.Count(episodes), humanize.IBytes(uint64(bytes)))
	node := cluster.Nodes[0]
	b.Await("the nodes to open their histories", func() bool { return cluster.Sum("hotkey_history_failing") == 0 })
	list := func(request *pb.ListEpisodesRequest, want int) func() {
		request.App = rig.App
		return func() {
			answer, err := node.API.ListEpisodes(b.Context(), request)
			require.NoError(b, err)
			require.Len(b, answer.GetEpisodes(), want)
			require.Empty(b, append(answer.GetUnreachable(), answer.GetNotStoring()...))
		}
	}
	command := func(want int, args ...string) func() {
		return func() { requireCount(b, cluster.Hotkey(append([]string{"history"}, args...)...), keys.Prefix, want) }
	}
	page, shown := &pb.ListEpisodesRequest{PageSize: 1000}, min(1000, episodes)
	b.timeBeside(task{"the gRPC call", list(page, shown)},
		task{"`ListEpisodes` as JSON, the latest " + report.Count(shown) + of, checkedPost(b, node, "ListEpisodes", page, keys.Prefix, shown)})
	b.timeBeside(startOnly(b), task{"`hotkey history`, the latest 50" + of, command(50, "--since", "7d")})
	b.timeBeside(task{"floor: a read of one node's file", func() { readFile(b, path) }},
		task{"`ListEpisodes` of one key, the oldest" + of, list(&pb.ListEpisodesRequest{Key: keys.Name(0)}, 1)},
		task{"`ListEpisodes` of a text that no key has, a search" + of, list(&pb.ListEpisodesRequest{Contains: "absent"}, 0)},
		task{"`hotkey history --json`, a sixth" + of, command(episodes/6, "--json", "--since", "24h")},
	)
}

func readFile(b *bench, path string) {
	file, err := os.Open(path)
	require.NoError(b, err)
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	require.NoError(b, err)
}

// writeHistory stores episodes in the format of docs/history.md, as no traffic could in a minute. Each
// of the last six days has as many, between its second and its twenty-third hour. It returns the bytes in use.
func writeHistory(b *bench, path string, episodes int) (bytes int64) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	require.NoError(b, err)
	defer db.Close()
	bucket := func(create func([]byte) (*bbolt.Bucket, error), name string) *bbolt.Bucket {
		made, err := create([]byte(name))
		require.NoError(b, err)
		return made
	}
	const day = 24 * time.Hour
	first, daily, castagnoli := time.Now().Add(-6*day+time.Hour), episodes/6, crc32.MakeTable(crc32.Castagnoli)
	require.NoError(b, db.Update(func(tx *bbolt.Tx) error {
		app := bucket(bucket(tx.CreateBucket, "apps").CreateBucket, rig.App)
		stored, err := bucket(app.CreateBucket, "episodes"), bucket(tx.CreateBucket, "meta").Put([]byte("format"), []byte("1"))
		bucket(app.CreateBucket, "lasting")
		for i := range episodes {
			e := sampleEpisode(i, first.Add(day*time.Duration(i/daily)+22*time.Hour/time.Duration(daily)*time.Duration(i%daily)))
			id := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(e.GetStart())), xxhash.Sum64(e.GetKey()))
			record, failure := proto.Marshal(e)
			record = binary.BigEndian.AppendUint32(record, crc32.Checksum(record, castagnoli))
			err = errors.Join(err, failure, stored.Put(id, record), stored.SetSequence(stored.Sequence()+uint64(len(record))))
		}
		return err
	}))
	require.NoError(b, db.View(func(tx *bbolt.Tx) error { bytes = tx.Size(); return nil }))
	return bytes
}

// sampleEpisode lasts two minutes, and has a full curve and ten clients.
func sampleEpisode(id int, start time.Time) *pb.StoredEpisode {
	random, key := keys.Random(id), keys.Name(id)
	stint := &pb.Stint{
		Id: random.Uint64(), Revision: 119, Updated: start.Add(118 * time.Second).UnixMilli(), Ended: true, Rule: wire.EncodeRule(*detector.BuiltIn().Match(key)),
		Reached: []pb.Measure{pb.Measure_MEASURE_READS}, Reads: &pb.Tally{Peak: 2500, Halvings: 1},
	}
	for range 60 {
		reads := random.Uint64N(5000)
		stint.Reads.Curve, stint.Reads.Total = append(stint.Reads.Curve, reads), stint.GetReads().GetTotal()+reads
	}
	for i := range 10 {
		stint.Clients = append(stint.Clients, &pb.ClientCount{Name: fmt.Sprint("storefront-7d9f8b6c4-x2k9", i), Reads: random.Uint64N(10_000)})
	}
	return &pb.StoredEpisode{Key: []byte(key), Start: start.UnixMilli(), Stints: []*pb.Stint{stint}}
}
