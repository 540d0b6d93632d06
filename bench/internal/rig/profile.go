package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// Profile calls work, which is our side of a round. If the rig has a ProfileDir,
// it writes CPU profiles of this process and of the nodes meanwhile. They come
// in many files, which `go tool pprof` merges.
func (r *Rig) Profile(work func()) {
	if r.config.ProfileDir == "" {
		work()
		return
	}
	r.profiles++
	path := func(process, part string) string {
		return filepath.Join(r.config.ProfileDir, fmt.Sprintf("%s.%s.%d%s.pprof", r.Name(), process, r.profiles, part))
	}
	require.NoError(r, os.MkdirAll(r.config.ProfileDir, 0o750))
	file, err := os.Create(path("client", ""))
	require.NoError(r, err)
	defer file.Close()
	require.NoError(r, pprof.StartCPUProfile(file))
	defer pprof.StopCPUProfile()

	var done atomic.Bool
	defer done.Store(true)
	var fetching errgroup.Group
	for i, n := range r.nodes {
		// A node must be told the length of a profile beforehand, so take it by the second.
		fetching.Go(func() error {
			for second := 0; second == 0 || !done.Load(); second++ {
				profile, err := n.fetch("/debug/pprof/profile?seconds=1")
				if err != nil {
					return err
				}
				if err := os.WriteFile(path("node", fmt.Sprintf("-%d-%d", i, second)), profile, 0o600); err != nil {
					return err
				}
			}
			return nil
		})
	}
	work()
	done.Store(true)
	require.NoError(r, fetching.Wait())
}
