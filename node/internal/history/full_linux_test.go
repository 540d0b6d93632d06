package history

import (
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// A limit on the size of files fails writes in the midst of a commit, as a full disk
// does. It is the whole process's, so this test must not run in parallel.
func TestAFullDiskLosesNothing(t *testing.T) {
	h := open(t, t.TempDir(), 4<<20)
	fill(t, h, "shop", 100, product)
	for i := range 500 {
		h.Add("shop", []*pb.StoredEpisode{sample(product(i), time.Now(), 0)})
	}
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	signal.Ignore(syscall.SIGXFSZ)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(h.fileSize()), Max: limit.Max}))
	err := h.update(false)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.ErrorContains(t, err, "file too large")
	require.NotErrorIs(t, err, errDamaged)
	require.Len(t, keys(h, "shop", episode.Query{}), 600)

	require.False(t, requireRecovers(t, h))
	require.Len(t, keys(open(t, h.config.Dir, 4<<20), "shop", episode.Query{}), 601)
}
