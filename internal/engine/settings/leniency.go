package settings

import (
	"crypto/tls"
	"crypto/x509"
)

// Leniency lists where a connection can do as crypto/tls does, although our own
// way is stricter. The zero value is our own way throughout.
type Leniency struct {
	// SkipUnusable passes over a config's unknown groups, invalid protocols, and
	// keys that cannot be used, instead of refusing the config.
	SkipUnusable bool

	// CheckAfterHello finds fault with a server's config only once it can answer with an alert.
	CheckAfterHello bool

	HandOverUnparsed bool // crypto/tls gets a hello that we cannot parse
	LongChains       bool // a peer may send any number of certificates
	OptionalALPN     bool // QUIC needs no application protocol of a side that has none
	DataUnderACME    bool // a server carries data under acme-tls/1, which net/http knows to refuse
	WideHosts        bool // see certpath.VerifyOptions

	// NoAddressCalls keeps us from asking a connection for its address, unless it is TCP's own.
	NoAddressCalls bool

	// Servers, if set, is what all clients remember, because they copy their config for each connection.
	Servers *Servers

	// DisabledGroups, if set, returns those that GODEBUG turns off where none are named.
	DisabledGroups func() []tls.CurveID

	// FitChainsToRoots asks for a classical chain if the config's roots are all classical.
	FitChainsToRoots bool
}

// Pools finds out what a pool holds, as only a patched crypto/x509 lets it. A nil pool is the system's.
type Pools interface {
	HasPostQuantumRoot(*x509.CertPool) bool

	// Lists returns a pool without the revocation lists that have come with its roots, and those.
	Lists(*x509.CertPool) (*x509.CertPool, []*x509.RevocationList)

	// Roots returns the certificates of a pool. They are shared.
	Roots(*x509.CertPool) []*x509.Certificate
}
