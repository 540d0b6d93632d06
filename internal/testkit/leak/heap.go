package leak

import "runtime"

// LiveHeap collects garbage once, and returns the bytes that are still on the heap.
func LiveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
