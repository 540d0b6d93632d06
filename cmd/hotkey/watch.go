package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/show"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	reconnectEvery = 500 * time.Millisecond
	// maxSilence is more than two of a node's heartbeats.
	maxSilence = 12 * time.Second
)

var errSilent = errors.New("the node has gone silent")

type watchCmd struct{ clusterFlags }

func (c *watchCmd) Run(ctx context.Context, con console) error {
	api, app, err := c.connectToApp(ctx)
	if err != nil {
		return err
	}
	w := watcher{app: app, hot: map[string]pb.Mode{}, print: func(e event) error { return con.print(c.JSON, e) }}
	for {
		synced, err := w.follow(ctx, api)
		api.Close()
		switch {
		case ctx.Err() != nil:
			return nil
		case !worthRetrying(err):
			return err
		case synced:
			con.note("Lost %s: %v. Reconnecting.", api.address, err)
		}
		for api = nil; api == nil; api, _ = c.connect(ctx) {
			if !clock.Sleep(ctx, reconnectEvery) {
				return nil
			}
		}
	}
}

// worthRetrying tells a stream that ended from a request that is refused.
func worthRetrying(err error) bool {
	refusals := []codes.Code{codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented}
	ended, ok := errors.AsType[callError](err)
	return ok && !slices.Contains(refusals, ended.status.Code())
}

// watcher joins the streams of successive nodes into one story: each new
// stream's hot set is printed as its difference from what was printed before.
type watcher struct {
	app   string
	hot   map[string]pb.Mode
	print func(event) error
}

// follow prints one stream until it ends.
func (w *watcher) follow(ctx context.Context, api pb.HotKeyServiceClient) (synced bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() { cancel(errSilent) })
	defer silence.Stop()

	unconfirmed := maps.Clone(w.hot)
	stream, err := api.Watch(ctx, &pb.WatchRequest{App: w.app})
	for err == nil {
		var news *pb.WatchResponse
		silence.Reset(maxSilence)
		if news, err = stream.Recv(); err != nil {
			break
		}
		silence.Stop() // a slow reader of our output is no fault of the node
		synced = synced || news.GetType() == pb.EventType_EVENT_TYPE_SYNCED
		if err := w.handle(news, unconfirmed); err != nil {
			return synced, err
		}
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return synced, callError{status.Convert(err)}
}

// handle prints one event. Keys that an earlier stream left hot are unconfirmed
// until this one names them.
func (w *watcher) handle(news *pb.WatchResponse, unconfirmed map[string]pb.Mode) error {
	key := wire.Key(news)
	switch news.GetType() {
	case pb.EventType_EVENT_TYPE_HEARTBEAT:
		return nil
	case pb.EventType_EVENT_TYPE_HOT:
		delete(unconfirmed, key)
		if mode, known := w.hot[key]; known && mode == news.GetMode() {
			return nil
		}
		w.hot[key] = news.GetMode()
	case pb.EventType_EVENT_TYPE_COOLED:
		delete(unconfirmed, key)
		delete(w.hot, key)
	case pb.EventType_EVENT_TYPE_SYNCED:
		for _, key := range slices.Sorted(maps.Keys(unconfirmed)) {
			cooled := &pb.WatchResponse{Type: pb.EventType_EVENT_TYPE_COOLED, Time: news.GetTime(), Mode: unconfirmed[key]}
			cooled.Key, cooled.KeyBytes = wire.Twin(key)
			if err := w.handle(cooled, unconfirmed); err != nil {
				return err
			}
		}
	}
	e := event{Time: news.GetTime().AsTime(), Type: enumName(news.GetType()), jsonKey: keyOf(news)}
	if news.GetMode() != pb.Mode_MODE_UNSPECIFIED {
		e.Mode = enumName(news.GetMode())
	}
	return w.print(e)
}

type event struct {
	Time time.Time `json:"time"`
	Type string    `json:"type"`
	jsonKey
	Mode string `json:"mode,omitempty"`
}

func (e event) String() string {
	start := e.Time.Local().Format("15:04:05.000  ")
	if e.raw() == "" {
		return start + strings.ToUpper(e.Type) + "\n"
	}
	line := fmt.Sprintf("%s%-11s  %s", start, strings.ToUpper(e.Type), show.Key(e.raw()))
	if e.Type == enumName(pb.EventType_EVENT_TYPE_HOT) && e.Mode != "" {
		line += "  (" + e.Mode + ")"
	}
	return line + "\n"
}
