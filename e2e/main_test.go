// Package e2e tests the dashboard in Chromium, against real clusters.
package e2e

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"log"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/credentials/trial"
)

// browser is the one Chromium of all tests, started by the first that needs it.
var (
	browser     context.Context
	stopBrowser = func() {}
)

func TestMain(m *testing.M) {
	var err error
	if secrets, err = os.MkdirTemp("", "hotkey-e2e-"); err == nil {
		err = trial.Write(secrets, []string{"ours.test", "theirs.test"}, nil)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(secrets)
	defer func() { stopBrowser() }()
	m.Run()
}

func findChromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("CI"), "CI must not skip this test, and has no Chromium")
	t.Skip("skipped: chromium is neither on PATH nor named by CHROMIUM")
	return ""
}

func sharedBrowser(t *testing.T) context.Context {
	if browser != nil {
		return browser
	}
	config, err := nodeTLS()
	require.NoError(t, err)
	trusted := sha256.Sum256(config.Certificates[0].Leaf.RawSubjectPublicKeyInfo)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		// The browser can reach nothing but loopback, where every name under .test leads.
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(trusted[:])),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	stopBrowser = func() {
		closeTab()
		stop()
	}
	require.NoError(t, chromedp.Do(ctx))
	browser = ctx
	return browser
}
