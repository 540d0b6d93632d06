package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hotkey/hotkey/internal/show"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// clusterFlags are the flags of every command that talks to a cluster.
type clusterFlags struct {
	Nodes []string `default:"${dev_nodes}" placeholder:"HOST:PORT" help:"The gRPC addresses of some nodes; one that answers is enough. Default: those of 'hotkey dev'."`
	App   string   `placeholder:"NAME" help:"The app. Default: the only one that the cluster knows."`
	JSON  bool     `help:"Print JSON."`

	Credentials credentialFlags `embed:"" group:"Security"`
}

var errNoApps = errors.New("the cluster knows no app yet; name one with --app")

// chooseApp returns --app, or else the cluster's only app.
func (f *clusterFlags) chooseApp(ctx context.Context, api pb.HotKeyServiceClient) (string, error) {
	if f.App != "" {
		return f.App, nil
	}
	known, err := api.ListApps(ctx, &pb.ListAppsRequest{})
	switch apps := known.GetApps(); {
	case err != nil:
		return "", err
	case len(apps) == 0:
		return "", errNoApps
	case len(apps) > 1:
		return "", fmt.Errorf("choose an app with --app: the cluster knows %s", strings.Join(apps, ", "))
	default:
		return apps[0], nil
	}
}

// checkApp fails for an app that the cluster does not list.
func checkApp(ctx context.Context, api pb.HotKeyServiceClient, app string) error {
	known, err := api.ListApps(ctx, &pb.ListAppsRequest{})
	if err != nil || slices.Contains(known.GetApps(), app) {
		return err
	}
	others := cmp.Or(strings.Join(known.GetApps(), ", "), "no app")
	return unknownAppError(fmt.Sprintf("app %s has no clients, recent reports, rules or pins; the cluster knows %s", show.Key(app), others))
}

type unknownAppError string

func (e unknownAppError) Error() string { return string(e) }

// noteUnknownApp is for commands that are also right for an app that has yet to start.
func noteUnknownApp(ctx context.Context, con console, api pb.HotKeyServiceClient, app string) {
	if unknown, ok := errors.AsType[unknownAppError](checkApp(ctx, api, app)); ok {
		con.note("Note: so far %v.", unknown)
	}
}

// connectToApp is connect for a command that is about one app.
func (f *clusterFlags) connectToApp(ctx context.Context) (api *connection, app string, err error) {
	if api, err = f.connect(ctx); err != nil {
		return nil, "", err
	}
	if app, err = f.chooseApp(ctx, api); err != nil {
		api.Close()
		return nil, "", err
	}
	return api, app, nil
}
