package api

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestAPeersOldCheckpointDoesNotReviveAnEndedEpisode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := time.Now()
		checkpoint := func(stint *pb.Stint) *pb.StoredEpisode {
			return &pb.StoredEpisode{Key: []byte("sale"), Start: end.Add(-time.Minute).UnixMilli(), Stints: []*pb.Stint{stint}}
		}
		peers := checkpoint(&pb.Stint{Revision: 1, Updated: end.UnixMilli() - 1})
		owners := checkpoint(&pb.Stint{Revision: 2, Updated: end.UnixMilli(), Ended: true})
		list := func(since time.Time) []*pb.Episode {
			query, err := episode.ParseQuery(&pb.ListEpisodesRequest{Since: timestamppb.New(since)}, time.Now())
			require.NoError(t, err)
			var pages []*pb.EpisodePage
			for _, stored := range []*pb.StoredEpisode{peers, owners} {
				answer := episode.Filling{Query: query}
				answer.Offer(stored)
				pages = append(pages, answer.Page())
			}
			episodes, _ := present(episode.MergePages(query, pages...), since)
			return episodes
		}
		for ; time.Since(end) < time.Minute; time.Sleep(100 * time.Millisecond) {
			require.Empty(t, list(end.Add(time.Millisecond)), "%v after the end", time.Since(end))
			require.True(t, list(end)[0].GetEnd().AsTime().Equal(end))
		}
	})
}
