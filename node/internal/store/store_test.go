package store_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/moby/sys/atomicwriter"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/node/internal/store"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// samples are what the files in testdata hold. Each uses every field of its format.
var samples = map[string]*pb.StoredState{"format-1.json": format1, "format-2.json": format2()}

func format2() *pb.StoredState {
	state := proto.CloneOf(format1)
	epoch := &pb.Epoch{Founded: 1_800_000_000e9, Number: 2, Voters: []string{"a1", "b1"}}
	state.Election = &pb.Election{
		Epoch: epoch, Promised: &pb.Round{Number: 2, Node: "a1"}, Accepted: &pb.Round{Number: 1, Node: "b1"},
		Next: &pb.Epoch{Founded: epoch.GetFounded(), Number: 3, Voters: []string{"a1"}},
	}
	state.Records[0].Epoch = epoch
	state.Records[0].Pins[1].Immediate = true
	return state
}

var format1 = &pb.StoredState{
	Cluster: "hotkey", Id: "a1", Admitted: true, Clustered: true,
	Roster: []*pb.RosterEntry{
		{Id: "a1", Name: "a", Generation: 3, Address: "127.0.0.1:7401", GossipAddress: "127.0.0.1:7501"},
		{Id: "b1", Name: "b", Generation: 1, Retired: true},
	},
	Reserved: map[string]uint64{"shop": 1 << 60},
	Records: []*pb.Record{{
		App: "shop", Ballot: 70_000,
		Rules: &pb.RuleSet{Version: 2, Rules: []*pb.Rule{
			{
				Prefix: "<product> é\u2028", Threshold: new(uint32(100)), Mode: pb.Mode_MODE_CACHE,
				Window: durationpb.New(10 * time.Second), Hold: durationpb.New(time.Minute),
				Limit: &pb.Limit{Count: 500, Per: durationpb.New(time.Second), Burst: 50},
			},
			{Key: "home", Mode: pb.Mode_MODE_OBSERVE},
			{KeyBytes: []byte{0xff}, Mode: pb.Mode_MODE_IGNORE},
			{PrefixBytes: []byte{0xfe}},
		}},
		Pins: []*pb.KeyPin{
			{Key: "sale", Start: timestamppb.New(time.Unix(1_800_000_000, 0)), End: timestamppb.New(time.Unix(1_800_003_600, 0))},
			{KeyBytes: []byte{0xff, 0}},
		},
	}},
}

func dirWith(t *testing.T, content []byte) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "state.json"), content, 0o600))
	return dir
}

func requireSample(t *testing.T, dir string, sample *pb.StoredState) {
	t.Helper()
	s, state, err := store.Open(dir)
	require.NoError(t, err)
	require.NoError(t, s.Close())
	require.True(t, proto.Equal(sample, state), "%v", state)
}

func TestSavedStateComesBack(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "dir")
	s, state, err := store.Open(dir)
	require.NoError(t, err)
	require.Empty(t, state.GetId())
	require.NoError(t, s.Save(format2()))
	require.NoError(t, s.Probe())

	_, _, err = store.Open(dir)
	require.ErrorContains(t, err, "in use by another node")
	require.NoError(t, s.Close())
	requireSample(t, dir, format2())
}

func TestWhatACrashLeftIsRemoved(t *testing.T) {
	dir := t.TempDir()
	unfinished, err := atomicwriter.New(filepath.Join(dir, "state.json"), 0o600)
	require.NoError(t, err)
	defer unfinished.Close()
	requireSample(t, dir, &pb.StoredState{})
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.Equal(t, "lock", entries[0].Name())
}

func TestEveryReleasedFormatOpens(t *testing.T) {
	for file, sample := range samples {
		content, err := os.ReadFile(filepath.Join("testdata", file))
		require.NoError(t, err)
		requireSample(t, dirWith(t, content), sample)
	}
}

func TestADamagedFileIsRefusedAndKept(t *testing.T) {
	good, err := os.ReadFile("testdata/format-1.json")
	require.NoError(t, err)
	for name, test := range map[string]struct {
		content []byte
		want    string
	}{
		"empty":       {[]byte{}, "is damaged"},
		"cut short":   {good[:len(good)/2], "is damaged"},
		"no envelope": {[]byte("{}"), "is damaged"},
		"one digit":   {bytes.Replace(good, []byte("70000"), []byte("70001"), 1), "checksum does not match"},
		"newer":       {[]byte(`{"format":3}`), "run the newer release"},
	} {
		dir := dirWith(t, test.content)
		_, _, err := store.Open(dir)
		require.ErrorContains(t, err, test.want, name)
		kept, _ := os.ReadFile(filepath.Join(dir, "state.json"))
		require.Equal(t, test.content, kept, name)
	}
}
