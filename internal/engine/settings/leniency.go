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
	OptionalALPN     bool // QUIC needs no application protocol of a side that has none
	DataUnderACME    bool // a server carries data under acme-tls/1, which net/http knows to refuse
	WideHosts        bool // see certpath.VerifyOptions

	// Quirks lets a peer break the rules that crypto/tls does not enforce. It may, for example,
	// send extensions that answer nothing, omit some from its hello, or send a very long chain.
	Quirks bool

	// PlainHello lists crypto/tls's algorithms first and in its order, for peers that keep only
	// the start of a list. The hello has the same key shares, and owes nothing to earlier connections.
	PlainHello bool

	// CoarseAlerts makes a client say bad_certificate whatever is wrong with a chain. It also
	// sends no alert if a callback fails to give a client's certificate, a ticket or a session.
	CoarseAlerts bool

	// TicketFirst sends a server's flight and its ticket before VerifyConnection is asked
	// about a client that owes no certificate. One that is refused can then offer a session.
	TicketFirst bool

	// FirstThatSuits takes a config's Certificates in their order, unless one is post-quantum.
	FirstThatSuits bool

	// RecordByRecord keeps records apart in what Read returns, and in the writes
	// to any connection but TCP's own, where nobody could tell.
	RecordByRecord bool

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
