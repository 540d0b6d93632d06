package main

// toolRows time the Redis front, and what an operator calls.
var toolRows = []row{
	{"proxy", proxyRow},
	{"proxy-wide", proxyWideRow},
	{"attach", attachRow},
}
