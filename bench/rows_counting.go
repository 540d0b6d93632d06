package main

// countingRows follow a read from its count in a client to its sum on a node.
var countingRows = []row{
	{"get", getRow},
	{"get-parallel", getParallelRow},
	{"observe", observeRow},
	{"ingest", ingestRow},
	{"memory", memoryRow},
	{"latency", latencyRow},
}
