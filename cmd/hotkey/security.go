package main

import (
	"crypto/tls"

	"github.com/hotkey/hotkey/internal/credentials"
)

// securityFlags are node.Security, field for field.
type securityFlags struct {
	Secret         string `placeholder:"SECRET" help:"The cluster secret, which encrypts gossip and admits peers. Other users can see flags, so prefer the variable or a file."`
	SecretFile     string `placeholder:"FILE" help:"A file of cluster secrets, one a line. The first is sent with, and all are accepted."`
	AdminToken     string `placeholder:"[NAME:]TOKEN" help:"Tokens that may do everything, with commas between."`
	AdminTokenFile string `placeholder:"FILE" help:"A file of admin tokens, one a line."`
	ReadToken      string `placeholder:"[NAME:]TOKEN" help:"Tokens that see every app and the metrics, and change nothing, with commas between."`
	ReadTokenFile  string `placeholder:"FILE" help:"A file of read tokens, one a line."`
	AppToken       string `placeholder:"APP:TOKEN" help:"Tokens that each reach one app, with commas between."`
	AppTokenFile   string `placeholder:"FILE" help:"A file of app tokens, one a line."`
	TLSCert        string `name:"tls-cert" placeholder:"FILE" help:"The node's certificate, for gRPC and HTTP."`
	TLSKey         string `name:"tls-key" placeholder:"FILE" help:"The key of --tls-cert."`
	TLSCA          string `name:"tls-ca" placeholder:"FILE" help:"The authorities of other nodes' and clients' certificates. Default: the system's."`
	TLSServerName  string `name:"tls-server-name" placeholder:"NAME" help:"The name to expect in other nodes' certificates. Default: the host that each advertises."`
	MutualTLS      bool   `name:"mutual-tls" help:"Require a certificate from --tls-ca of all callers but health probes."`
}

// credentialFlags are what a command presents to the nodes.
type credentialFlags struct {
	Token          string `placeholder:"TOKEN" help:"An app, read or admin token. Other users can see flags, so prefer the variable or a file."`
	TokenFile      string `placeholder:"FILE" help:"A file that holds the token."`
	TLS            bool   `help:"Use TLS. Each --tls-* flag implies it."`
	TLSCA          string `name:"tls-ca" placeholder:"FILE" help:"The authorities of the nodes' certificates. Default: the system's."`
	TLSCert        string `name:"tls-cert" placeholder:"FILE" help:"A client certificate, for mutual TLS."`
	TLSKey         string `name:"tls-key" placeholder:"FILE" help:"The key of --tls-cert."`
	TLSServerName  string `name:"tls-server-name" placeholder:"NAME" help:"The name to expect in the nodes' certificates. Default: the host dialled."`
	PlaintextToken bool   `help:"Send the token without TLS to addresses other than loopback."`
}

func (f credentialFlags) caller() credentials.Caller {
	caller := credentials.Caller{
		Token: f.Token, TokenFile: f.TokenFile, PlaintextToken: f.PlaintextToken,
		TLSFiles: credentials.TLSFiles{CA: f.TLSCA, Cert: f.TLSCert, Key: f.TLSKey},
	}
	if f.TLS || f.TLSServerName != "" {
		caller.TLS = &tls.Config{ServerName: f.TLSServerName}
	}
	return caller
}
