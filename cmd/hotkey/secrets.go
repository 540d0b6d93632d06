package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hotkey/hotkey/internal/credentials/trial"
)

type secretsCmd struct {
	Dir   string   `arg:"" help:"A new directory for the files."`
	Hosts []string `placeholder:"HOST" help:"The names or IP addresses that nodes are dialled by, besides loopback. A name may begin with '*.'."`
	App   []string `default:"shop" help:"The apps to make tokens for."`
}

func (*secretsCmd) Help() string {
	return "The certificates last a year, and come from a new authority whose key is not kept."
}

func (c *secretsCmd) Run(con console) error {
	if err := trial.Write(c.Dir, c.Hosts, c.App); err != nil {
		return err
	}
	at := func(name string) string { return shellWord(filepath.Join(c.Dir, name)) }
	fmt.Fprintf(con.out, `Made the secrets and certificates. Start each node with:

  hotkey serve --secret-file %s \
    --admin-token-file %s --read-token-file %s --app-token-file %s \
    --tls-cert %s --tls-key %s --tls-ca %s

Reach it with:

  hotkey members --tls-ca %[7]s --token-file %[2]s

`, at(trial.Secret), at(trial.AdminToken), at(trial.ReadToken), at(trial.AppTokens), at(trial.NodeCert), at(trial.NodeKey), at(trial.CA))
	for _, app := range c.App {
		fmt.Fprintf(con.out, "The clients of app %s need %s and %s.\n", app, at(trial.CA), at(trial.TokenFile(app)))
	}
	fmt.Fprintf(con.out, "Prometheus, and people who only look, need %s and %s.\n", at(trial.CA), at(trial.ReadToken))
	fmt.Fprintf(con.out, "With --mutual-tls, every caller also needs %s and %s.\n", at(trial.ClientCert), at(trial.ClientKey))
	return nil
}

// shellWord quotes a path if a shell would change it.
func shellWord(path string) string {
	if !strings.ContainsAny(path, " \t\n\"'`$&|;<>()[]{}*?!#~\\") {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
