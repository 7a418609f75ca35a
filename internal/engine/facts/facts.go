// Package facts is the record of what a handshake has settled. It passes no
// judgement: package judge does that.
package facts

import (
	"crypto/tls"
	"crypto/x509"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
)

// A Handshake fills up as a handshake goes on, and does not change after it.
// Only whoever runs the handshake writes to it: a state machine, or the guard of
// crypto/tls.
type Handshake struct {
	Version     uint16
	CipherSuite uint16
	Group       tls.CurveID
	ALPN        string
	ServerName  string
	Resumed     bool
	Retried     bool
	EarlyData   bool
	ECHAccepted bool
	ECHKEM      uint16 // HPKE's number; zero unless our engine has had ECH accepted

	Auth     Auth
	Claimed  *x509.Certificate // the leaf that the peer sent, even if it was refused
	Proved   bool              // the peer has shown that it holds that leaf's key, or its session's
	OwnChain [][]byte

	Anchor           anchor.ID   // by which the server's chain was chosen
	AvailableAnchors []anchor.ID // that the server has listed

	ExporterSecret keysched.Value // empty until the server has sent Finished

	Offer    Offer // on a server
	Messages Messages

	// These are set where crypto/tls runs the handshake.
	HandedOver  bool
	NoStdHybrid bool   // it has none of our post-quantum groups
	ServerKey   string // the kind of the server's key, if the scheme is unknown

	// UnknownEarlyData is set if crypto/tls may have carried 0-RTT data under a
	// ticket that may be from a classical key exchange. It tells neither.
	UnknownEarlyData bool
}

// Auth is what the two sides have proved. A session carries it into later connections.
type Auth struct {
	ServerScheme tls.SignatureScheme
	ClientScheme tls.SignatureScheme // zero without a client certificate

	Peer   []*x509.Certificate
	Chains [][]*x509.Certificate // nil unless Peer was verified
	OCSP   []byte
	SCTs   [][]byte

	// Each rates a signature together with its whole chain.
	OwnStrength, PeerStrength judge.Strength

	// Past rates the weakest key exchange of a session's earlier handshakes.
	Past judge.Strength

	At time.Time // of the handshake in which the signatures were made
}

// UnknownScheme stands for a client's signature of which crypto/tls tells nothing.
const UnknownScheme tls.SignatureScheme = 0xFFFF

// Scheme returns the field for the signature of the client, or of the server.
func (a *Auth) Scheme(ofClient bool) *tls.SignatureScheme {
	if ofClient {
		return &a.ClientScheme
	}
	return &a.ServerScheme
}

// An Offer is what a client's hello offered.
type Offer struct {
	Seen            bool
	Hybrid          bool // it has a post-quantum group that we know of
	Groups, Schemes Codes
}

// NewOffer keeps the start of each list.
func NewOffer(groups, schemes wire.Codes, known *settings.Options) Offer {
	offer := Offer{Seen: true}
	offer.Groups.size = uint8(copy(offer.Groups.raw[:], groups))
	offer.Schemes.size = uint8(copy(offer.Schemes.raw[:], schemes))
	for i := 0; i < groups.Len() && !offer.Hybrid; i++ {
		group := known.KnownGroup(tls.CurveID(groups.At(i)))
		offer.Hybrid = group != nil && settings.PostQuantum(*group)
	}
	return offer
}

// Codes is a bounded copy of a list from the wire.
type Codes struct {
	raw  [128]byte
	size uint8
}

// List returns the copy.
func (c *Codes) List() wire.Codes { return c.raw[:c.size] }

// Messages has the sizes of a handshake's messages.
type Messages struct {
	list  [12]Message // as many as a retried handshake with client certificates has
	count uint8
}

// A Message is one entry of [Messages].
type Message struct {
	Size     uint32
	Type     wire.Type
	ByClient bool
}

// Add records m.
func (l *Messages) Add(m wire.Message, byClient bool) {
	if int(l.count) < len(l.list) {
		l.list[l.count] = Message{uint32(len(m)), m.Type(), byClient}
		l.count++
	}
}

// List returns the messages in order.
func (l *Messages) List() []Message { return l.list[:l.count] }
