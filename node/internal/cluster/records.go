package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/hub"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func (c *Cluster) restoreRecords(stored *pb.StoredState) error {
	maps.Copy(c.reserved, stored.GetReserved())
	for _, record := range stored.GetRecords() {
		c.records[record.GetApp()] = record
		if err := c.configure(record.GetApp()); err != nil {
			return fmt.Errorf("the stored rules of app %q: %w", record.GetApp(), err)
		}
		c.logPassedOver(record)
	}
	c.chooseInitialRules()
	return nil
}

// keepRecord stores a record if it is newer, puts it in force and passes it on.
func (c *Cluster) keepRecord(record *pb.Record) error {
	app, old := record.GetApp(), c.records[record.GetApp()]
	if record.GetBallot() <= old.GetBallot() {
		return c.broken
	}
	_, err := wire.DecodeRules(record.GetRules().GetRules())
	if err = errors.Join(err, wire.CheckName("app", app)); err != nil {
		return err
	}
	c.records[app] = record
	if err := c.save(); err != nil {
		return err
	}
	if old.GetRules() == nil {
		c.logPassedOver(record)
	}
	c.config.Hub.Followers.Push(&pb.News{Body: &pb.News_Record{Record: record}})
	return c.configure(app)
}

func (c *Cluster) logPassedOver(record *pb.Record) {
	if c.config.InitialRules[record.GetApp()] != nil && record.GetRules() != nil {
		c.log.Info("passed over --initial-rules: the app has applied rules", "app", record.GetApp(), "version", record.GetRules().GetVersion())
	}
}

func (c *Cluster) configure(app string) error {
	return c.config.Hub.Configure(app, c.rulesOf(app, c.records[app]), c.records[app].GetPins())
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

func (c *Cluster) highestBallot(app string) uint64 {
	return max(c.reserved[app], c.records[app].GetBallot())
}

// Reserve is this node's vote in the first step of a write.
func (c *Cluster) Reserve(_ context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.standing.Admitted {
		return nil, hub.ErrNotServing
	}
	app, ballot := request.GetApp(), request.GetBallot()
	response := &pb.ReserveResponse{Granted: ballot == 0, Highest: c.highestBallot(app), Record: c.records[app]}
	if ballot > response.GetHighest() {
		c.reserved[app], response.Granted = ballot, true
		return response, c.save()
	}
	return response, c.broken
}

// Store is this node's vote in the second step of a write.
func (c *Cluster) Store(_ context.Context, request *pb.StoreRequest) (*pb.StoreResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	record := request.GetRecord()
	if !c.standing.Admitted {
		return nil, hub.ErrNotServing
	}
	if record.GetBallot() < c.highestBallot(record.GetApp()) {
		return &pb.StoreResponse{}, nil
	}
	return &pb.StoreResponse{Stored: true}, c.keepRecord(record)
}
