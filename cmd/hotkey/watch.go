package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/webhook"
	"github.com/hotkey/hotkey/internal/clock"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	reconnectEvery = 500 * time.Millisecond
	// maxSilence is more than two of a node's heartbeats.
	maxSilence = 12 * time.Second
)

var errSilent = errors.New("the node has gone silent")

type watchCmd struct {
	clusterFlags
	Changes bool   `help:"Show only keys that turn hot or cool from now on."`
	Heavy   bool   `help:"Also show keys that turn heavy by writes or bytes without being hot, and that ease again."`
	Webhook string `placeholder:"URL" help:"Also post the keys that turn hot or cool to this URL, as JSON that a chat can show. Use the variable if the URL is a secret."`
}

func (c *watchCmd) Run(ctx context.Context, con console) (err error) {
	var receiver *webhook.Receiver
	if c.Webhook != "" {
		if receiver, err = webhook.NewReceiver(c.Webhook); err != nil {
			return fmt.Errorf("--webhook: %w", err)
		}
	}
	api, app, err := c.connectToApp(ctx)
	if err != nil {
		return err
	}
	noteUnknownApp(ctx, con, api, app)
	var sender *webhook.Sender
	if receiver != nil {
		sender = webhook.Start(receiver, app, con.note)
		defer func() { err = errors.Join(err, sender.Close()) }()
	}
	var telling sync.Mutex
	tell := func(e event) error {
		telling.Lock()
		defer telling.Unlock()
		if sender != nil && e.turned {
			sender.Add(e.change())
		}
		return con.print(c.JSON, e)
	}
	watching, ctx := errgroup.WithContext(ctx)
	watching.Go(func() error {
		return c.watchHot(ctx, con, api, app, newWatcher(c.Changes, c.Changes || sender != nil, tell))
	})
	if c.Heavy {
		watching.Go(func() error { return c.watchHeavy(ctx, con, app, tell) })
	}
	return watching.Wait()
}

// watchHot follows one node after another, beginning with api's, until ctx ends.
func (c *watchCmd) watchHot(ctx context.Context, con console, api *connection, app string, w *watcher) error {
	for {
		synced, err := c.follow(ctx, con, api, app, w)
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

// follow gives the watcher what it has missed, and then one stream until it ends.
func (c *watchCmd) follow(ctx context.Context, con console, api *connection, app string, w *watcher) (synced bool, err error) {
	var missed []*pb.Episode
	var historyErr error // no reason to stop watching
	if w.started {
		_, historyErr = listEpisodes(ctx, api, &pb.ListEpisodesRequest{App: app, Since: timestamppb.New(w.heard)}, 0, func(e *pb.Episode) error {
			missed = append(missed, e)
			return nil
		})
	}
	if historyErr != nil {
		missed = nil // a part would tell of ends without their starts
	}
	if status.Code(historyErr) == codes.Unavailable {
		return false, historyErr // a node that is starting may serve by the next call, and the gap would be passed over
	}
	if err := w.resume(missed); err != nil {
		return false, err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() { cancel(errSilent) })
	defer silence.Stop()
	stream, err := api.Watch(ctx, &pb.WatchRequest{App: app})
	for err == nil {
		var news *pb.WatchResponse
		silence.Reset(maxSilence)
		if news, err = stream.Recv(); err != nil {
			break
		}
		silence.Stop() // a slow reader of our output is no fault of the node
		if news.GetType() == pb.EventType_EVENT_TYPE_SYNCED {
			if synced = true; c.Changes {
				con.note("Watching app %s through %s.", app, api.address)
			}
			if historyErr != nil {
				con.note("Keys that were hot only during the gap are not shown, as the history did not answer: %v.", historyErr)
			}
		}
		if err := w.handle(news); err != nil {
			return synced, err
		}
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return synced, callError{status.Convert(err)}
}
