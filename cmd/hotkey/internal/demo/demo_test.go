package demo

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hotkey/hotkey/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Standalone clients let a minute pass in no time. The command's own test runs the demo on a cluster.
func TestTheStoryAndWhatFollows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules, err := Rules()
		require.NoError(t, err)
		alone := rules.List()
		for i := range alone {
			alone[i].Threshold /= 3 // each server counts for itself, and the busiest sees about a third
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var out strings.Builder
		require.NoError(t, Run(ctx, Config{Client: client.Config{App: App, Standalone: true, Rules: alone}, Rules: rules, Out: &out}))
		story := out.String()

		require.Regexp(t, `(?s)flash sale opens.*product:7777 is hot after.*(filled its cache.*){6}The shop serves.*sale is over.*product:7777 has cooled`, story)
		require.Contains(t, story, "new price")
		require.Regexp(t, `reads +25,\d{3}\n +peak +3,0\d\d a second\n +busiest +mobile-1`, story)
		require.NotContains(t, story, "\x1b")
		loads := regexp.MustCompile(`peaked at (\d+) loads a second and now sees (\d+)`).FindStringSubmatch(strings.ReplaceAll(story, ",", ""))
		require.NotNil(t, loads, story)
		peak, _ := strconv.Atoi(loads[1])
		now, _ := strconv.Atoi(loads[2])
		require.InDelta(t, browsingRate, now, 30)
		require.Greater(t, peak, 3*now)
	})
}
