package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// How many episodes the text shows unless --limit says otherwise.
	episodesInTable, episodesInDetail = 50, 5
	maxEpisodesInPage                 = 1000
)

type historyCmd struct {
	clusterFlags
	Key      *string `arg:"" optional:"" help:"Show this key's episodes in detail."`
	Since    past    `default:"24h" placeholder:"WHEN" help:"How far back to look: an age such as 90m or 7d, or a time such as 2030-11-29T08:55:00Z. Default: 24h."`
	Until    *past   `placeholder:"WHEN" help:"Only episodes that had started by then."`
	Contains string  `placeholder:"TEXT" help:"Only keys that contain this text, taken literally."`
	Limit    *uint32 `placeholder:"N" help:"Only the latest N episodes; 0 is all. Default: 50, or 5 of one key, or all with --json."`
}

func (c *historyCmd) Run(ctx context.Context, con console) error {
	request, err := c.request()
	if err != nil {
		return err
	}
	api, app, err := c.connectToApp(ctx)
	if err != nil {
		return err
	}
	defer api.Close()
	request.App = app
	// JSON has no limit by default, and a whole history would not fit in memory.
	var list episodeTable
	array := newJSONArray(con.out)
	gaps, err := listEpisodes(ctx, api, request, c.limit(), func(e *pb.Episode) error {
		if c.JSON {
			return array.add(newEpisode(e))
		}
		list = append(list, newEpisode(e))
		return nil
	})
	if err != nil {
		return err
	}
	// A node that is known to be down was not asked. The episodes are worth printing without its name.
	members, _ := api.ListMembers(ctx, &pb.ListMembersRequest{})
	for _, missing := range members.GetMissing() {
		gaps.unreachable = union(gaps.unreachable, missing.GetName())
	}
	switch {
	case c.JSON:
		err = array.close()
	case len(list) == 0:
		con.note("App %s has no such episode since %s.", app, time.Time(c.Since).Local().Format(dateAndTime+" MST"))
	case c.Key != nil:
		err = con.print(false, episodeDetails(list))
	default:
		err = con.print(false, list)
	}
	if len(list)+array.length == 0 {
		noteUnknownApp(ctx, con, api, app)
	}
	gaps.note(con) // last, where a long table does not scroll it away
	return err
}

func (c *historyCmd) request() (*pb.ListEpisodesRequest, error) {
	since := time.Time(c.Since)
	request := &pb.ListEpisodesRequest{Since: timestamppb.New(since), Contains: c.Contains}
	if c.Until != nil {
		if request.Until = timestamppb.New(time.Time(*c.Until)); !since.Before(time.Time(*c.Until)) {
			return nil, fmt.Errorf("--until must be later than --since, which is %s", since.Format(time.RFC3339))
		}
	}
	if _, binary := wire.Twin(c.Contains); binary != nil {
		return nil, fmt.Errorf("--contains: %q is not UTF-8", c.Contains)
	}
	if c.Key == nil {
		return request, nil
	}
	request.Key, request.KeyBytes = wire.Twin(*c.Key)
	return request, wire.CheckKeys([]string{*c.Key})
}

func (c *historyCmd) limit() uint32 {
	switch {
	case c.Limit != nil:
		return *c.Limit
	case c.JSON:
		return 0
	case c.Key != nil:
		return episodesInDetail
	}
	return episodesInTable
}

// historyGaps is what a list of episodes may lack.
type historyGaps struct {
	unreachable, notStoring []string
	cut                     bool // by the limit
}

func (g historyGaps) note(con console) {
	if g.cut {
		con.note("There are earlier episodes. Add --limit 0 for all, or narrow them with --until or --contains.")
	}
	if len(g.unreachable) > 0 {
		con.note("No answer from %s. The other nodes have every episode of the time that they were running.", strings.Join(g.unreachable, ", "))
	}
	if len(g.notStoring) > 0 {
		con.note("These nodes store no history. If no other does, only running episodes are listed.\n  %s", strings.Join(g.notStoring, "\n  "))
	}
}

// listEpisodes reads pages until take has had limit episodes, or all for 0.
func listEpisodes(ctx context.Context, api pb.HotKeyServiceClient, query *pb.ListEpisodesRequest, limit uint32, take func(*pb.Episode) error) (gaps historyGaps, err error) {
	request := proto.CloneOf(query)
	request.PageSize = maxEpisodesInPage
	if limit > 0 && limit < maxEpisodesInPage {
		request.PageSize = limit + 1 // the extra one shows that there are more
	}
	for taken := uint32(0); ; {
		page, err := api.ListEpisodes(ctx, request)
		if err != nil {
			return gaps, err
		}
		gaps.unreachable, gaps.notStoring = union(gaps.unreachable, page.GetUnreachable()...), union(gaps.notStoring, page.GetNotStoring()...)
		for _, e := range page.GetEpisodes() {
			if gaps.cut = limit > 0 && taken == limit; gaps.cut {
				return gaps, nil
			}
			if err := take(e); err != nil {
				return gaps, err
			}
			taken++
		}
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			return gaps, nil
		}
	}
}

func union(names []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(names, more...))))
}

// past is a time, or an age.
type past time.Time

func (p *past) UnmarshalText(text []byte) error {
	age, err := time.ParseDuration(string(text))
	if number, inDays := strings.CutSuffix(string(text), "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		age = time.Duration(days) * 24 * time.Hour
	}
	at := time.Now().Add(-age.Abs())
	if err != nil {
		if at, err = time.Parse(time.RFC3339, string(text)); err != nil {
			return fmt.Errorf("%q is neither an age such as 90m or 7d, nor a time with its zone, such as 2030-11-29T08:55:00Z", text)
		}
	}
	*p = past(at)
	return nil
}
