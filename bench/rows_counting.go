package main

// countingRows follow a read from its count in a client to its sum on a node.
var countingRows = []row{
	{"get", getRow},
	{"get-kept", getKeptRow},
	{"get-parallel", getParallelRow},
	{"observe", observeRow},
	{"allow", allowRow},
	{"ingest", ingestRow},
	{"report", reportRow},
	{"memory", memoryRow},
	{"latency", latencyRow},
}
