// Package outcome records what a handshake settles, judges it by the policy,
// and presents it as a report or as a tls.ConnectionState.
package outcome

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/keysched"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/wire"
	"github.com/hybridtls/hybridtls/report"
)

// An Outcome fills up as a handshake goes on, and does not change after it.
type Outcome struct {
	settings.Settings
	Conn net.Conn // for addresses, and for ClientHelloInfo; may be nil on QUIC

	Version     uint16
	CipherSuite uint16
	Group       tls.CurveID
	ALPN        string
	ServerName  string
	Resumed     bool
	Retried     bool
	EarlyData   bool
	Complete    bool
	Auth
	OwnChain [][]byte

	ExporterSecret keysched.Value // empty until the server has sent Finished

	// These are set where crypto/tls runs the handshake.
	HandedOver  bool
	Redialed    bool
	NoStdHybrid bool   // it has none of our post-quantum groups
	ServerKey   string // the kind of the server's key, if the scheme is unknown

	// These say why a handshake failed before it settled on a group or a certificate.
	GroupShortfall, Shortfall report.Reason

	Started        time.Time
	Duration       time.Duration
	Sent, Received int64
	Err            error

	offeredGroups, offeredSchemes codes // by the client, if that is the peer
	sawHello, sawHybrid           bool
	messages                      [maxMessages]message
	messageCount                  uint8
}

// Auth is what the two sides have proved. A session carries it into later connections.
type Auth struct {
	ServerScheme tls.SignatureScheme
	ClientScheme tls.SignatureScheme // zero without a client certificate

	Peer   []*x509.Certificate
	Chains [][]*x509.Certificate // nil unless Peer was verified
	OCSP   []byte
	SCTs   [][]byte

	// Each is set only once the signature and the whole chain are known to be post-quantum.
	OwnPostQuantum, PeerPostQuantum bool

	// ClassicalPast is set if the session descends from a classical key exchange.
	// Whoever breaks that holds the session's key, and can pose as either side.
	ClassicalPast bool

	At time.Time // of the handshake in which the signatures were made
}

// A retried handshake with client certificates has twelve messages.
const maxMessages = 12

type message struct {
	size     uint32
	kind     wire.Type
	byClient bool
}

// NoteMessage records the size of a handshake message.
func (o *Outcome) NoteMessage(m wire.Message, ours bool) {
	if !o.Complete && o.messageCount < maxMessages {
		o.messages[o.messageCount] = message{uint32(len(m)), m.Type(), ours == o.IsClient}
		o.messageCount++
	}
}

// codes is a bounded copy of a list from the wire.
type codes struct {
	raw  [128]byte
	size uint8
}

func (c *codes) set(list wire.Codes) { c.size = uint8(copy(c.raw[:], list)) }
func (c *codes) list() wire.Codes    { return c.raw[:c.size] }

// NoteOffer records what the peer's hello offers.
func (o *Outcome) NoteOffer(hello *wire.ClientHello) {
	o.sawHello = true
	o.ServerName = string(hello.ServerName)
	o.offeredGroups.set(hello.Groups)
	o.offeredSchemes.set(hello.Schemes)
	for i := 0; i < hello.Groups.Len() && !o.sawHybrid; i++ {
		g := o.KnownGroup(tls.CurveID(hello.Groups.At(i)))
		o.sawHybrid = g != nil && g.Class == hybrid.PostQuantum
	}
}

// PostQuantumKeyExchange reports whether post-quantum groups protect all the
// data. Early data has only the session's key, and so the groups of the past.
func (o *Outcome) PostQuantumKeyExchange() bool {
	return o.postQuantumGroup() && !(o.EarlyData && o.ClassicalPast)
}

func (o *Outcome) postQuantumGroup() bool {
	g := o.KnownGroup(o.Group)
	return o.Version == tls.VersionTLS13 && g != nil && g.Class == hybrid.PostQuantum
}

// whyOldVersion explains a version before TLS 1.3, and is otherwise empty.
func (o *Outcome) whyOldVersion() report.Reason {
	switch {
	case o.Config != nil && o.CappedBelowTLS13():
		return report.ConfigTLS12
	case o.Version != 0 && o.Version < tls.VersionTLS13:
		return report.PeerTLS12
	}
	return ""
}

// WhyClassical explains why no post-quantum group has been chosen. It is empty
// if one has, or if the handshake has not got far enough to tell.
func (o *Outcome) WhyClassical() report.Reason {
	if why := o.whyOldVersion(); why != "" || o.PostQuantumKeyExchange() || len(o.UsedGroups) == 0 {
		return why
	}
	chosen := o.KnownGroup(o.Group)
	switch {
	case o.postQuantumGroup():
		return report.ClassicalSession
	case o.GroupShortfall != "":
		return o.GroupShortfall
	case chosen != nil && chosen.Class == hybrid.Broken:
		return report.BrokenGroup
	case !slices.ContainsFunc(o.UsedGroups, settings.PostQuantum):
		return o.WhyNoHybrid()
	case o.NoStdHybrid:
		return report.DisabledByGODEBUG
	case o.sawHello && !o.sawHybrid:
		return report.PeerNoHybrid
	case o.Group != 0 && o.IsClient:
		return report.PeerChoseClassical
	case o.Group != 0 || o.sawHello && !o.sharesHybrid():
		return report.NoCommonHybrid
	}
	return ""
}

func (o *Outcome) sharesHybrid() bool {
	return slices.ContainsFunc(o.UsedGroups, func(g hybrid.Group) bool {
		return settings.PostQuantum(g) && o.offeredGroups.list().Has(uint16(g.ID))
	})
}

// Weakness explains why a falls short of post-quantum authentication, or is
// empty if it does not. It judges a finished exchange of certificates.
func (a *Auth) Weakness(isClient bool) report.Reason {
	peerSigned := isClient || len(a.Peer) > 0
	weSigned := !isClient || a.ClientScheme != 0
	switch {
	case peerSigned && len(a.Peer) > 0 && a.Chains == nil:
		return report.PeerUnverified
	case peerSigned && !a.PeerPostQuantum:
		return report.PeerCertificate
	case weSigned && !a.OwnPostQuantum:
		return report.OwnCertificate
	case a.ClassicalPast:
		return report.ClassicalSession
	}
	return ""
}

// WhyClassicalAuthentication is [Auth.Weakness] for this handshake.
func (o *Outcome) WhyClassicalAuthentication() report.Reason {
	if why := o.whyOldVersion(); why != "" {
		return why
	}
	why := o.Weakness(o.IsClient)
	switch {
	case o.Resumed && why != "" && why != report.PeerUnverified:
		return report.ClassicalSession
	case why == report.OwnCertificate && o.clientLacksOurSignatures():
		return report.PeerNoSignature
	}
	return why
}

// clientLacksOurSignatures reports whether a server has post-quantum keys, and
// its client accepts none of them.
func (o *Outcome) clientLacksOurSignatures() (lacks bool) {
	if !o.sawHello || o.Config == nil {
		return false
	}
	for _, cert := range o.Config.Certificates {
		signer, ok := cert.PrivateKey.(crypto.Signer)
		if !ok {
			continue
		}
		key := signer.Public()
		for _, scheme := range o.SigningSchemes() {
			if scheme.PostQuantum() && scheme.Accepts(key) {
				if o.offeredSchemes.list().Has(uint16(scheme.CodePoint())) {
					return false
				}
				lacks = true
			}
		}
	}
	return lacks
}

// Enforce fails unless the handshake meets its policy. The lists that we offer
// should leave it nothing to find: it is the check that no path goes round.
func (o *Outcome) Enforce() error {
	if o.Policy >= settings.RequireKeyExchange && !o.PostQuantumKeyExchange() {
		return settings.Refuse(o.WhyClassical())
	}
	if o.Policy != settings.RequireAll {
		return nil
	}
	if why := o.WhyClassicalAuthentication(); why != "" {
		return o.Refuse(why)
	}
	return nil
}

// Refuse returns the error for authentication that falls short of the policy,
// and keeps the reason for the report.
func (o *Outcome) Refuse(why report.Reason) error {
	o.Shortfall = why
	return settings.Refuse(why)
}
