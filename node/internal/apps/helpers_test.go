package apps_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/node/internal/apps"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	app     = "shop"
	timeout = 3 * time.Second
)

func store(name, prefix string, ttl time.Duration) *pb.Tier {
	return &pb.Tier{Store: name, Prefix: []byte(prefix), Ttl: durationpb.New(ttl)}
}

// fleet is a registry with scripted clients.
type fleet struct {
	*apps.Registry
	t *testing.T

	mu    sync.Mutex
	asked []string
}

func newFleet(t *testing.T) *fleet { return &fleet{Registry: apps.New(), t: t} }

// behaviour is what a client does with a deletion.
type behaviour func(l *apps.Link, id uint64)

func deletes(l *apps.Link, id uint64) { l.Deleted(&pb.Outcome{Id: id}) }
func fails(l *apps.Link, id uint64)   { l.Deleted(&pb.Outcome{Id: id, Error: "refused\x1b[2J"}) }
func hangs(*apps.Link, uint64)        {}
func unlinks(l *apps.Link, _ uint64)  { l.Detach() }

func (f *fleet) client(name string, do behaviour, tiers ...*pb.Tier) (l *apps.Link) {
	l = f.Attach(app, name, func(message *pb.Down) {
		d := message.GetDelete()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.asked = append(f.asked, fmt.Sprintf("%s %s keys=%s prefixes=%s", name, d.GetStores(), d.GetKeys(), d.GetPrefixes()))
		go do(l, d.GetId())
	})
	require.NoError(f.t, l.SetTiers(tiers))
	return l
}

// carryOut returns the deletions that a plan asked for.
func (f *fleet) carryOut(plan apps.Plan) (asked []string, err error) {
	failures := plan.DeleteShared(f.t.Context(), timeout)
	failures = append(failures, plan.DeletePrivate(f.t.Context(), timeout)...)
	f.mu.Lock()
	defer f.mu.Unlock()
	asked, f.asked = f.asked, nil
	return asked, apps.Unconfirmed(failures)
}

func (f *fleet) write(keys ...string) (asked []string, err error) {
	return f.carryOut(f.App(app).Plan(apps.Write{Keys: keys}))
}

func remembers(r *apps.Registry, key string) bool {
	r.Expire()
	return r.App(app) != nil && !r.App(app).Plan(apps.Write{Keys: []string{key}}).Empty()
}
