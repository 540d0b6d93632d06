package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// host is the Cluster as its replica sees it. The cluster's lock is held.
type host struct{ c *Cluster }

// Save leaves it to checkDisk to try a disk that has failed.
func (h host) Save() error {
	if h.c.diskErr != nil {
		return h.c.diskErr
	}
	return h.c.save()
}

func (h host) Tell(news *pb.News) { h.c.config.Hub.Followers.Push(news) }
func (host) Now() time.Time       { return time.Now() }

func (h host) Apply(old, record *pb.Record) {
	if old.GetRules() == nil {
		h.c.logPassedOver(record)
	}
	if was, is := old.GetEpoch(), record.GetEpoch(); was != nil && was.GetFounded() != is.GetFounded() {
		h.c.log.Error("this node founded a second cluster, and has met the first, whose rules and pins replace its own; repeat the changes made since, and raise --expect",
			"app", record.GetApp())
	}
	if err := h.c.configure(record.GetApp()); err != nil {
		h.c.log.Error("cannot use rules", "app", record.GetApp(), "error", err)
	}
}

func (c *Cluster) restoreRecords() error {
	for _, record := range c.replica.Records() {
		if err := c.configure(record.GetApp()); err != nil {
			return fmt.Errorf("the stored rules of app %q: %w", record.GetApp(), err)
		}
		c.logPassedOver(record)
	}
	c.chooseInitialRules()
	return nil
}

// flush lets the replica act. If it cannot save, save has said so.
func (c *Cluster) flush() { _ = c.replica.Flush() }

// checkRules keeps out what this node could not restore at its next start.
func checkRules(app string, rules *pb.RuleSet) error {
	_, err := wire.DecodeRules(rules.GetRules())
	return errors.Join(err, wire.CheckName("app", app))
}

func (c *Cluster) logPassedOver(record *pb.Record) {
	if c.config.InitialRules[record.GetApp()] != nil && record.GetRules() != nil {
		c.log.Info("passed over --initial-rules: the app has applied rules", "app", record.GetApp(), "version", record.GetRules().GetVersion())
	}
}

func (c *Cluster) configure(app string) error {
	record := c.replica.Record(app)
	return c.config.Hub.Configure(app, c.rulesOf(app, record), record.GetPins())
}

// RulesOf returns the rules that are in force under a record, which may be nil.
func (c *Cluster) RulesOf(app string, record *pb.Record) *pb.RuleSet {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rulesOf(app, record)
}

func (c *Cluster) rulesOf(app string, record *pb.Record) *pb.RuleSet {
	if rules := record.GetRules(); rules != nil {
		return rules
	}
	if rules := c.initial[app]; rules != nil {
		return rules
	}
	return &pb.RuleSet{}
}

// chooseInitialRules gives each app the initial rules of the first live node,
// by name, that has any. All nodes choose alike, and a rolling restart with a
// new file ends with that file in force.
func (c *Cluster) chooseInitialRules() {
	chosen, from := map[string]*pb.RuleSet{}, map[string]string{}
	consider := func(node string, offered map[string]*pb.RuleSet) {
		for app, rules := range offered {
			if chosen[app] == nil || node < from[app] {
				chosen[app], from[app] = rules, node
			}
		}
	}
	consider(c.config.Name, c.config.InitialRules)
	for _, p := range c.peers {
		consider(p.Name, p.initial)
	}
	for app, rules := range chosen {
		if proto.Equal(rules, c.initial[app]) {
			continue
		}
		c.initial[app] = rules
		if own := c.config.InitialRules[app]; own != nil && !proto.Equal(own, rules) {
			c.log.Warn("passed over --initial-rules: another node has different ones", "app", app, "from", from[app])
		}
		if err := c.configure(app); err != nil {
			c.log.Error("cannot use initial rules", "app", app, "error", err)
		}
	}
}

// Reserve is this node's vote in the first step of a write.
func (c *Cluster) Reserve(_ context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replica.Reserve(request)
}

// Store is this node's vote in the second step of a write.
func (c *Cluster) Store(_ context.Context, request *pb.StoreRequest) (*pb.StoreResponse, error) {
	if err := checkRules(request.GetRecord().GetApp(), request.GetRecord().GetRules()); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replica.Store(request)
}
