package apps

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// maxSharedBytes of stores, and the names of all apps, fit in one message.
const maxSharedBytes = 2 << 20

// Known returns what other nodes, and this one after a restart, should know. If
// that is too much, the apps with the most stores go without theirs.
func (r *Registry) Known() *pb.KnownApps {
	r.mu.Lock()
	known := &pb.KnownApps{WatchedFor: age(r.watched)}
	for _, a := range r.apps {
		known.Apps = append(known.Apps, &pb.KnownApp{Name: a.name, IdleFor: age(a.seen), Stores: a.stores()})
	}
	r.mu.Unlock()

	sizes := make(map[*pb.KnownApp]int, len(known.GetApps()))
	for _, app := range known.GetApps() {
		sizes[app] = proto.Size(&pb.KnownApp{Stores: app.GetStores()})
	}
	slices.SortFunc(known.Apps, func(a, b *pb.KnownApp) int {
		return cmp.Or(cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a.GetName(), b.GetName()))
	})
	total := 0
	for _, app := range known.GetApps() {
		if total += sizes[app]; total > maxSharedBytes {
			app.Stores = nil
		}
	}
	return known
}

func (a *App) stores() (stores []*pb.KnownStore) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	for t := range a.tiers.all() {
		if !t.lasting() {
			continue
		}
		store := &pb.KnownStore{Name: t.store, Prefix: []byte(t.prefix), Filter: t.filter, Ttl: durationpb.New(t.ttl), IdleFor: age(t.seen)}
		if len(t.links) > 0 {
			store.IdleFor = durationpb.New(0)
		}
		stores = append(stores, store)
	}
	return stores
}

// Learn merges what another node knows, and passes over anything malformed.
// Neither order nor repetition matters: of two times, the later sighting wins.
func (r *Registry) Learn(known *pb.KnownApps) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if watched := moment(known.GetWatchedFor()); !watched.IsZero() && watched.Before(r.watched) {
		r.watched = watched
	}
	for _, app := range known.GetApps() {
		if wire.CheckName("app", app.GetName()) == nil {
			a := r.obtain(app.GetName())
			a.seen = later(a.seen, moment(app.GetIdleFor()))
			a.learn(app.GetStores(), r.watched)
		}
	}
	r.expire()
}

func (a *App) learn(stores []*pb.KnownStore, watched time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, store := range stores {
		heard := tier{
			tierID: tierID{string(store.GetPrefix()), store.GetName(), store.GetFilter()},
			ttl:    store.GetTtl().AsDuration(), seen: moment(store.GetIdleFor()),
		}
		if heard.check(heard.ttl) != nil || !heard.lasting() || heard.emptied(watched) {
			continue
		}
		if t := a.obtain(heard.tierID, heard.ttl); t != nil {
			t.seen = later(t.seen, heard.seen)
		}
	}
}

func age(t time.Time) *durationpb.Duration {
	if t.IsZero() {
		return nil
	}
	return durationpb.New(time.Since(t))
}

func moment(age *durationpb.Duration) time.Time {
	if age == nil {
		return time.Time{}
	}
	return time.Now().Add(-max(0, age.AsDuration()))
}
