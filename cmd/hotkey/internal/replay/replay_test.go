package replay

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/trace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// alone replays on standalone clients, for which 10 reads make a key hot.
func alone(ctx context.Context, text string, clients, rate int) (Result, error) {
	config := client.Config{App: "shop", Standalone: true, Rules: []client.Rule{{Threshold: 10, Window: time.Hour}}}
	records := trace.NewReader("trace", strings.NewReader(text), trace.Options{}).Records(ctx)
	return Run(ctx, records, Options{Client: config, Clients: clients, Rate: rate})
}

func TestPacesAndMeasures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result, err := alone(t.Context(), strings.Repeat("a\n", 1000), 4, 100)
		require.NoError(t, err)
		require.InDelta(t, 10, result.Seconds, 0.02)
		require.EqualValues(t, 1000, result.Reads)
		require.InDelta(t, 960, result.LocalReads, 4, "a client's tenth read may come after its fill")
		require.EqualValues(t, 40, result.Loads)
		require.EqualValues(t, 960, result.LoadsSaved)
		require.InDelta(t, 0.96, result.SavedShare, 1e-9)
	})
}

func TestReadsOfANamedClientStayTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result, err := alone(t.Context(), "key,client\n"+strings.Repeat("a,web-1\n", 30), 4, 0)
		require.NoError(t, err)
		require.EqualValues(t, 10, result.Loads)
		require.Zero(t, result.Seconds, "rate 0 never waits")
	})
}

func TestCountsAreReplayedAndWritesAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result, err := alone(t.Context(), "time,key,op,count\n1706789045,a,get,40\n1706789045,a,set,3\n1706789046,a,get,2\n", 1, 100)
		require.NoError(t, err)
		require.EqualValues(t, 42, result.Reads)
		require.EqualValues(t, 3, result.SkippedWrites)
	})
}

func TestAReplayThatIsCutShortReportsItsReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 4500*time.Millisecond)
		defer cancel()
		result, err := alone(ctx, strings.Repeat("a\n", 100), 1, 1)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.EqualValues(t, 5, result.Reads)

		result, err = alone(t.Context(), fmt.Sprintf("a\nb\n%05000d\n", 1), 1, 0)
		require.ErrorContains(t, err, "line 3")
		require.EqualValues(t, 2, result.Reads)
	})
}
