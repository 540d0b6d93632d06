package redistest

import "testing"

// Program is a server's executable, which is looked for on PATH.
type Program string

// The programs that CI has. This package's functions start Redis.
const (
	Redis  Program = "redis-server"
	Valkey Program = "valkey-server"
)

// Start is Redis.Start.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	return Redis.Start(t, flags...)
}

// StartSentinel is Redis.StartSentinel.
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	return Redis.StartSentinel(t)
}

// StartCluster is Redis.StartCluster.
func StartCluster(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	return Redis.StartCluster(t, flags...)
}

// StartClusterWithReplicas is Redis.StartClusterWithReplicas.
func StartClusterWithReplicas(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	return Redis.StartClusterWithReplicas(t, flags...)
}
