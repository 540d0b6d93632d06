package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/hotkey/hotkey/internal/rulesfile"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type rulesApplyCmd struct {
	File   string `arg:"" help:"The rules file, or - for standard input."`
	DryRun bool   `help:"Check the file and show the difference, but change nothing."`
}

func (c *rulesApplyCmd) Run(ctx context.Context, con console, flags *rulesCmd) error {
	file, err := c.read(ctx)
	if err != nil {
		return err
	}
	if flags.App != "" && flags.App != file.App {
		return fmt.Errorf("the file is for app %s, but --app is %s", file.App, flags.App)
	}
	api, err := flags.connect(ctx)
	if err != nil {
		return err
	}
	defer api.Close()
	noteUnknownApp(ctx, con, api, file.App)
	response, err := api.ApplyRules(ctx, &pb.ApplyRulesRequest{
		App: file.App, Rules: wire.EncodeRules(file.Rules), Version: file.Version, DryRun: c.DryRun,
	})
	if err != nil {
		return err
	}
	result := applied{App: file.App, Version: response.GetVersion(), DryRun: c.DryRun, Changes: []ruleChange{}}
	for _, change := range response.GetChanges() {
		result.Changes = append(result.Changes, ruleChange{newRule(change.GetBefore()), newRule(change.GetAfter())})
	}
	return con.print(flags.JSON, result)
}

// read can be interrupted, which a read of a terminal or a pipe cannot.
func (c *rulesApplyCmd) read(ctx context.Context) (rulesfile.File, error) {
	var file rulesfile.File
	done := make(chan error, 1)
	go func() {
		var err error
		if c.File == "-" {
			file, err = rulesfile.Parse("standard input", os.Stdin)
		} else {
			file, err = rulesfile.Load(c.File)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return file, err
	case <-ctx.Done():
		return rulesfile.File{}, ctx.Err()
	}
}

type applied struct {
	App     string       `json:"app"`
	Version uint64       `json:"version"`
	DryRun  bool         `json:"dry_run"`
	Changes []ruleChange `json:"changes"`
}

type ruleChange struct {
	Before *rule `json:"before"`
	After  *rule `json:"after"`
}

func (a applied) String() string {
	var text strings.Builder
	for _, change := range a.Changes {
		if change.Before != nil {
			fmt.Fprintln(&text, "-", change.Before)
		}
		if change.After != nil {
			fmt.Fprintln(&text, "+", change.After)
		}
	}
	changes := english.Plural(len(a.Changes), "change", "")
	if a.DryRun {
		return fmt.Sprintf("%sDry run: %s. App %s stays at version %d.\n", &text, changes, a.App, a.Version)
	}
	return fmt.Sprintf("%sApplied %s. App %s is now at version %d.\n", &text, changes, a.App, a.Version)
}
