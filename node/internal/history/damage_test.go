package history

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// healthy returns the bytes in use of a file with 300 episodes.
func healthy(t *testing.T) []byte {
	h := open(t, t.TempDir(), 4<<20)
	fill(t, h, "shop", 300, product)
	var file bytes.Buffer
	require.NoError(t, h.file.view(func(tx *bbolt.Tx) error {
		_, err := tx.WriteTo(&file)
		return err
	}))
	return file.Bytes()
}

func openBytes(t *testing.T, file []byte) *History {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), file, 0o600))
	return open(t, dir, 4<<20)
}

// requireRecovers uses a history, and returns whether it has set its file aside.
func requireRecovers(t *testing.T, h *History) (setAside bool) {
	t.Helper()
	keys(h, "shop", episode.Query{})
	h.Add("shop", []*pb.StoredEpisode{sample("new", time.Now(), 0)})
	require.True(t, h.work(true))
	require.Contains(t, keys(h, "shop", episode.Query{}), "new")
	require.False(t, h.Stats().Failing)
	h.setFile(nil)
	_, err := os.Stat(h.path + ".damaged")
	return err == nil
}

func TestADamagedFileIsSetAside(t *testing.T) {
	good, page := healthy(t), os.Getpagesize()
	noise := make([]byte, len(good))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for name, file := range map[string][]byte{
		"text":                []byte("not a database"),
		"noise":               noise,
		"cut short":           good[:len(good)/2],
		"only its headers":    good[:2*page],
		"zeros after them":    slices.Concat(good[:2*page], make([]byte, len(good)-2*page)),
		"noise after them":    slices.Concat(good[:2*page], noise[2*page:]),
		"a hole in the midst": slices.Concat(good[:len(good)/4], make([]byte, len(good)/4), good[len(good)/4*2:]),
	} {
		t.Run(name, func(t *testing.T) { require.True(t, requireRecovers(t, openBytes(t, file))) })
	}
}

func TestOneWrongNumberInAPageExhaustsNothing(t *testing.T) {
	good, size := healthy(t), os.Getpagesize()
	var branch int
	require.NoError(t, openBytes(t, good).read(func(tx *bbolt.Tx) {
		s, _ := findShelf(tx, "shop")
		branch = int(s.episodes.RootPage())
	}))
	require.EqualValues(t, branchPage, binary.NativeEndian.Uint16(good[branch*size+8:]))
	for name, damage := range map[string]func(page []byte){
		"its own child": func(page []byte) { binary.NativeEndian.PutUint64(page[headerSize+8:], uint64(branch)) },
		"a vast size":   func(page []byte) { binary.NativeEndian.PutUint32(page[12:], 1<<31) },
		"a vast key":    func(page []byte) { binary.NativeEndian.PutUint32(page[headerSize+4:], 1<<30) },
	} {
		file := slices.Clone(good)
		damage(file[branch*size:])
		require.True(t, requireRecovers(t, openBytes(t, file)), name)
	}
}

func TestARecordUnderAWrongKeyDoesNotHoldUpExpiry(t *testing.T) {
	good := healthy(t)
	page, _ := openBytes(t, good).List("shop", episode.Query{Before: episode.Latest, Size: 1, Key: product(151)})
	id := episode.IDOf(page.GetEpisodes()[0])
	h := openBytes(t, bytes.ReplaceAll(good, id[:], make([]byte, len(id))))
	h.config.Keep = time.Hour
	require.True(t, h.work(true))
	require.FileExists(t, h.path+".damaged")
}

func TestAFileThatIsCutWhileOpenIsSetAside(t *testing.T) {
	h := openBytes(t, healthy(t))
	require.NoError(t, os.Truncate(h.path, 0))
	require.True(t, requireRecovers(t, h))
}

func TestADamagedRecordCostsOnlyItself(t *testing.T) {
	h := openBytes(t, bytes.ReplaceAll(healthy(t), []byte("product:123"), []byte("product:999")))
	found := keys(h, "shop", episode.Query{})
	require.Len(t, found, 299)
	require.NotContains(t, found, "product:999")
}

func TestAFileOfALaterReleaseIsLeftAlone(t *testing.T) {
	later := bytes.ReplaceAll(healthy(t), []byte("format1"), []byte("format2"))
	h := openBytes(t, later)
	h.Add("shop", []*pb.StoredEpisode{sample("new", time.Now(), 0)})
	require.False(t, h.work(true))
	require.ErrorContains(t, h.problem, `format "2"`)
	after, err := os.ReadFile(h.path)
	require.NoError(t, err)
	require.True(t, bytes.Equal(later, after))
}

func TestEpisodesWaitForADiskThatFails(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not there yet")
	h := open(t, dir, 4<<20)
	h.Add("shop", []*pb.StoredEpisode{sample("k", time.Now(), 0)})
	require.False(t, h.work(false))
	require.True(t, h.Stats().Failing)
	page, why := h.List("shop", episode.Query{Before: episode.Latest, Size: 10})
	require.Len(t, page.GetEpisodes(), 1)
	require.Contains(t, why, "cannot be written")

	require.NoError(t, os.Mkdir(dir, 0o700))
	require.False(t, requireRecovers(t, h))
	require.ElementsMatch(t, []string{"new", "k"}, keys(open(t, dir, 4<<20), "shop", episode.Query{}))
}

func TestOneAppCannotFillTheQueue(t *testing.T) {
	h := open(t, filepath.Join(t.TempDir(), "not there"), 4<<20)
	for i := range 8000 {
		h.Add("noisy", []*pb.StoredEpisode{sample(string(make([]byte, 4000))+product(i), time.Now(), 0)})
	}
	require.NotZero(t, h.Stats().Lost)
	h.Add("quiet", []*pb.StoredEpisode{sample("k", time.Now(), 0)})
	require.Equal(t, []string{"k"}, keys(h, "quiet", episode.Query{}))
}
