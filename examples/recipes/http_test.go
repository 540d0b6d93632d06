package recipes

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/testtool"
)

// requireRefreshes changes a row behind the reader's back, and has a command announce that.
func requireRefreshes(t *testing.T, f fleet, command *exec.Cmd) {
	f.held(t, func() { _, _ = f.reader.Product(t.Context(), 42) })
	f.exec(t, "UPDATE products SET cents = 1 WHERE id = 42")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Equal(t, Product{ID: 42, Category: 7, Cents: 1, Stock: 2}, answer(f.reader.Product(t.Context(), 42)))
}

func withCurl(t *testing.T, f fleet) {
	testtool.Find(t, "curl")
	page, err := os.ReadFile("../../docs/recipes.md")
	require.NoError(t, err)
	line := regexp.MustCompile(`(?m)^curl .*127\.0\.0\.1:7601.*`).FindString(string(page))
	require.NotEmpty(t, line)
	requireRefreshes(t, f, exec.CommandContext(t.Context(), "sh", "-c", strings.Replace(line, "127.0.0.1:7601", f.cluster.Node(0).HTTPAddr(), 1)))
}

func withPython(t *testing.T, f fleet) {
	python, node := testtool.Find(t, "python3"), "http://"+f.cluster.Node(0).HTTPAddr()
	joining := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer joining.Close()
	dying := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dying.Close()
	requireRefreshes(t, f, exec.CommandContext(t.Context(), python, "invalidate.py", dying.URL+","+joining.URL+","+node, "shop", "product:42"))

	output, err := exec.CommandContext(t.Context(), python, "invalidate.py", node, "shpo", "product:42").CombinedOutput()
	require.Error(t, err)
	require.Regexp(t, "invalidation not confirmed: .*NotFound.*shpo", string(output))
}
