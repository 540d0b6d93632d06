package main

// toolRows time the Redis front, and what an operator calls.
var toolRows = []row{
	{"proxy", proxyRow},
	{"proxy-wide", proxyWideRow},
	{"proxy-tls", proxyTLSRow},
	{"attach", attachRow},
	{"api", apiRow},
	{"history", historyRow},
	{"traces", tracesRow},
}
