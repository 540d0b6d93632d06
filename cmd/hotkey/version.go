package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set for releases, with -ldflags "-X main.version=v1.2.3".
var version string

type versionCmd struct {
	JSON bool `help:"Print JSON."`
}

func (c *versionCmd) Run(con console) error {
	b := build{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok && b.Version == "" {
		b.Version = info.Main.Version
	}
	return con.print(c.JSON, b)
}

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (b build) String() string {
	return fmt.Sprintf("hotkey %s (%s, %s)\n", b.Version, b.Go, b.Platform)
}
