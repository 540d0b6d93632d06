package node

// Security holds a node's credentials. Whatever is set is enforced, on any
// address. Each secret is given as a value or as a file, and holds a list: one
// entry a line, or with commas between. A changed file takes effect within about
// a second.
type Security struct {
	// Secret encrypts gossip and admits peers. A node sends with the first entry
	// and accepts them all, which lets a running cluster change it.
	Secret, SecretFile string
	// AdminToken entries, TOKEN or NAME:TOKEN, may do everything. The name is for the log.
	AdminToken, AdminTokenFile string
	// ReadToken entries, TOKEN or NAME:TOKEN, see every app and the metrics, and change nothing.
	ReadToken, ReadTokenFile string
	// AppToken entries, APP:TOKEN, reach one app, and cannot change its rules or pins.
	AppToken, AppTokenFile string

	// TLSCert and TLSKey are PEM files, and turn TLS on for gRPC and HTTP.
	TLSCert, TLSKey string
	// TLSCA is a PEM file of the authorities to trust. The default is the system's.
	TLSCA string
	// TLSServerName is the name to expect in other nodes' certificates. The
	// default is the host that each advertises.
	TLSServerName string
	// MutualTLS requires of all callers but health probes a certificate from
	// TLSCA, besides any token.
	MutualTLS bool
}
