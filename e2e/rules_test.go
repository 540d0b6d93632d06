package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const rulesPage = "#app=shop&page=rules"

func TestEditingRules(t *testing.T) {
	p := newPage(t)
	s := startSite(t, 2, shopRules)
	api := s.API(1)
	p.open(s.url + rulesPage)
	p.await("#rules-text", `prefix: "product:"`)
	original := p.text("#rules-text")
	review := func(threshold string) {
		p.fill("#rules-text", strings.Replace(original, "threshold: 1000", "threshold: "+threshold, 1))
		p.click("#rules-review")
	}

	review("lots")
	p.await("#rules-outcome", "Line 4: threshold")
	require.Equal(t, "4", p.text("#rules-lines mark"))
	p.look("rules-error")

	review("250")
	p.await("#rules-outcome", `−\s+threshold: 1000\+\s+threshold: 250.*Apply 1 change`)
	require.Zero(t, s.rulesAndPins().GetVersion(), "a review changes nothing")
	p.look("rules-review")

	// Someone else gets in between the review and the apply.
	_, err := api.ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: "shop", Rules: []*pb.Rule{{Prefix: "theirs:"}}})
	require.NoError(t, err)
	p.click("#rules-outcome button")
	p.await("#rules-outcome", "The rules in force have changed")
	require.Equal(t, "theirs:", s.rulesAndPins().GetRules()[0].GetPrefix())
	require.Contains(t, p.text("#rules-text"), "threshold: 250")
	p.look("rules-stale")

	p.click("#rules-outcome button")
	p.await("#rules-outcome", `−\s+- prefix: "theirs:".*Apply 3 changes`)
	p.click("#rules-outcome button")
	p.await("#rules-outcome", "Applied as version 2")
	require.EqualValues(t, 250, s.rulesAndPins().GetRules()[0].GetThreshold())

	// An editor with no edits follows the cluster.
	_, err = api.ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: "shop"})
	require.NoError(t, err)
	p.await("#rules-text", `rules: \[\]`)
}

func TestAMissingSpaceMarksItsOwnLine(t *testing.T) {
	p, s := newPage(t), startSite(t, 1)
	text := "app: shop\nrules:\n"
	for i := range 20 {
		text += fmt.Sprintf("  - prefix: p%d\n    threshold: 5\n", i)
	}
	p.open(s.url + rulesPage)
	p.fill("#rules-text", strings.Replace(text, "  - prefix: p14", " - prefix: p14", 1))
	p.click("#rules-review")
	p.await("#rules-outcome", "^Line 31: ")
	require.Equal(t, "31", p.text("#rules-lines mark"))
}

func TestALostReplyToApplyBlamesNobody(t *testing.T) {
	p, s := newPage(t), startSite(t, 1)
	p.open(s.proxied + rulesPage)
	review := func(prefix string) {
		p.fill("#rules-text", "app: shop\nrules:\n  - prefix: "+prefix)
		p.click("#rules-review")
		p.await("#rules-outcome", `\+\s+- prefix: "`+prefix+`".*Apply`)
	}
	// The node does what it is asked, but so many of its replies are lost.
	applyAndLose := func(replies int64) {
		var lost atomic.Int64
		s.breakWith(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
			if r.URL.Path != "/api/ApplyRulesFile" || lost.Add(1) > replies {
				node.ServeHTTP(w, r)
				return
			}
			node.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		})
		p.click("#rules-outcome button")
	}

	review("first")
	applyAndLose(1)
	p.await("#rules-outcome", "Applied as version 1")

	review("second")
	applyAndLose(1000)
	p.await("#rules-outcome", "may or may not have been applied")
	s.mend()
	review("third")
	p.click("#rules-outcome button")
	p.await("#rules-outcome", "Applied as version 3")
}

func TestAnUneditedEditorFollowsANewCluster(t *testing.T) {
	p, s := newPage(t), startSite(t, 1)
	_, err := s.API(0).ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: "shop", Rules: []*pb.Rule{{Prefix: "old:"}}})
	require.NoError(t, err)
	p.open(s.url + rulesPage)
	p.await("#rules-version", "^version 1$")

	// First the version goes back, and then only the rules differ.
	for _, prefix := range []string{"new:", "newer:"} {
		s.Kill(0)
		require.NoError(t, os.RemoveAll(s.DataDir(0)))
		s.Restart(0, nodetest.Rules("shop", detector.Rule{Prefix: prefix}))
		p.await("#rules-text", `"`+prefix+`"`)
		p.await("#rules-version", "^version 0$")
	}
}
