package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/internal/show"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type pinCmd struct {
	clusterFlags
	Keys  []string       `arg:"" optional:"" name:"key" help:"The keys. With none, list the pins."`
	Start *moment        `env:"-" placeholder:"WHEN" help:"A time such as 2030-11-29T08:55:00Z, or an offset from now such as 10m. Default: now."`
	For   *time.Duration `env:"-" placeholder:"DURATION" help:"How long the pins last, such as 2h. Default: until unpinned."`
}

func (c *pinCmd) Run(ctx context.Context, con console) error {
	if len(c.Keys) == 0 && (c.Start != nil || c.For != nil) {
		return errors.New("--start and --for need keys to pin")
	}
	api, app, err := c.connectToApp(ctx)
	if err != nil {
		return err
	}
	defer api.Close()
	noteUnknownApp(ctx, con, api, app)
	found, err := c.pinOrList(ctx, api, app)
	if err != nil {
		return err
	}
	list := pins{}
	for _, p := range found {
		listed := pin{App: app, jsonKey: keyOf(p), Start: p.GetStart().AsTime()}
		if p.GetEnd() != nil {
			listed.End = p.GetEnd().AsTime()
		}
		list = append(list, listed)
	}
	return con.print(c.JSON, list)
}

func (c *pinCmd) pinOrList(ctx context.Context, api pb.HotKeyServiceClient, app string) ([]*pb.KeyPin, error) {
	if len(c.Keys) == 0 {
		current, err := api.GetRules(ctx, &pb.GetRulesRequest{App: app})
		return current.GetPins(), err
	}
	request := &pb.PinRequest{App: app}
	request.Keys, request.KeysBytes = wire.Twins(c.Keys)
	if c.Start != nil {
		request.Start = timestamppb.New(time.Time(*c.Start))
	}
	if c.For != nil {
		request.Duration = durationpb.New(*c.For)
	}
	pinned, err := api.Pin(ctx, request)
	return pinned.GetPins(), err
}

// moment is a time, or an offset from now.
type moment time.Time

func (m *moment) UnmarshalText(text []byte) error {
	if offset, err := time.ParseDuration(string(text)); err == nil {
		*m = moment(time.Now().Add(offset))
		return nil
	}
	at, err := time.Parse(time.RFC3339, string(text))
	if err != nil {
		return fmt.Errorf("%q is neither a time with its zone, such as 2030-11-29T08:55:00Z, nor an offset such as 10m", text)
	}
	*m = moment(at)
	return nil
}

type pin struct {
	App string `json:"app"`
	jsonKey
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
}

type pins []pin

func (list pins) String() string {
	rows := []string{"APP\tFROM\tUNTIL\tKEY"}
	for _, p := range list {
		until := "no end"
		if !p.End.IsZero() {
			until = p.End.Local().Format(time.RFC3339)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s", p.App, p.Start.Local().Format(time.RFC3339), until, show.Key(p.raw())))
	}
	return table(rows...)
}
