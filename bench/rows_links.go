package main

// linkRows time what a node does for many clients.
var linkRows = []row{
	{"fanout", fanoutRow},
	{"idle", idleRow},
	{"watch", watchRow},
}
