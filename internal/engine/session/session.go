// Package session stores what resumption needs inside crypto/tls's own
// SessionState, so that session caches, ticket keys and WrapSession work unchanged.
package session

import (
	"bytes"
	"crypto/x509"
	"slices"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
)

// MaxAge is how long a signature vouches for a peer, through any number of
// resumptions (RFC 8446, Section 4.6.1).
const MaxAge = 7 * 24 * time.Hour

// A Session is what one side remembers about a ticket.
type Session struct {
	IsClient   bool
	QUIC       bool
	Suite      *keysched.Suite
	Key        keysched.Value
	Issued     time.Time
	Lifetime   time.Duration
	AgeAdd     uint32
	ServerName string
	ALPN       string
	facts.Auth
}

// New returns the part of a session that the finished handshake determines.
func New(under *settings.Settings, h *facts.Handshake) Session {
	s := Session{
		IsClient:   under.IsClient,
		QUIC:       under.QUIC,
		Suite:      under.Suite(h.CipherSuite),
		Issued:     under.Now(),
		ServerName: h.ServerName,
		ALPN:       h.ALPN,
		Auth:       h.Auth,
	}
	s.Lifetime = max(0, min(MaxAge, s.At.Add(MaxAge).Sub(s.Issued)))
	s.Past = judge.Weakest(s.Past, h.KeyExchange(under))
	return s
}

// Resume reports whether the session would pass under the given settings now,
// and returns what is left of its proofs. Chains that would fail are dropped.
func (s *Session) Resume(under *settings.Settings) (auth facts.Auth, ok bool) {
	now := under.Now()
	if s.IsClient != under.IsClient || s.QUIC != under.QUIC || now.Sub(s.Issued) > s.Lifetime || now.Sub(s.At).Abs() > MaxAge {
		return auth, false
	}
	auth = s.Auth
	if own := *auth.Scheme(s.IsClient); own != 0 && settings.FindScheme(under.Options.SigningSchemes(), own) == nil {
		return auth, false
	}
	switch {
	case len(auth.Peer) == 0:
		ok = !under.NeedsCertificate()
	case !under.ExpectsCertificate() || settings.FindScheme(under.PeerSchemes, *auth.Scheme(!s.IsClient)) == nil:
	case under.Verifies():
		ok = len(auth.Chains) > 0
	default:
		ok = !now.After(auth.Peer[0].NotAfter)
	}
	if !ok {
		return auth, false
	}
	verdict := identity.Judge(under, auth.ForJudge(under)) // a full handshake will give the reason
	// The judge may have found new paths, as to a renewed root. Those are for a full handshake too.
	auth.Chains, auth.PeerStrength = verdict.Paths, verdict.Peer
	return auth, verdict.Err == nil && identity.CountAmong(verdict.Paths, s.Chains) == len(verdict.Paths)
}

// Stale reports whether a client should drop a session that does not resume. As in
// crypto/tls, it keeps one that may yet serve another host name, or a config that does not verify.
func (s *Session) Stale(under *settings.Settings) bool {
	if len(s.Peer) == 0 || !s.IsClient || s.QUIC != under.QUIC {
		return false
	}
	leaf := s.Peer[0]
	return under.Now().After(leaf.NotAfter) || !under.Verifies() || len(s.Chains) > 0 && leaf.VerifyHostname(under.Host) == nil
}

// magic marks our entry in a SessionState's Extra. Its last byte is the version
// of the format below. Tickets outlive a process, so a change needs a new version.
const magic = "hybridtls\x01"

// The bits of a session's flags.
const (
	isClient = 1 << iota
	isQUIC
	ownPostQuantum
	peerPostQuantum
	classicalPast
	allCNSA2 // every key exchange, and both chains
)

func (s *Session) flags() (flags uint8) {
	for i, set := range [...]bool{
		s.IsClient, s.QUIC, s.OwnStrength >= judge.PostQuantum, s.PeerStrength >= judge.PostQuantum, s.Past < judge.PostQuantum,
		judge.Weakest(s.OwnStrength, s.PeerStrength, s.Past) == judge.CNSA2,
	} {
		if set {
			flags |= 1 << i
		}
	}
	return flags
}

// setFlags needs the schemes, which tell who has signed.
func (s *Session) setFlags(flags uint8) {
	s.IsClient, s.QUIC = flags&isClient != 0, flags&isQUIC != 0
	rate := func(exists, postQuantum bool) judge.Strength {
		switch {
		case !exists:
			return judge.None
		case !postQuantum:
			return judge.Classical
		case flags&allCNSA2 == 0:
			return judge.PostQuantum
		}
		return judge.CNSA2
	}
	s.OwnStrength = rate(*s.Scheme(s.IsClient) != 0, flags&ownPostQuantum != 0)
	s.PeerStrength = rate(*s.Scheme(!s.IsClient) != 0, flags&peerPostQuantum != 0)
	s.Past = rate(true, flags&classicalPast == 0)
	if flags&allCNSA2 != 0 && s.flags()&allCNSA2 == 0 { // the other flags say otherwise
		s.setFlags(flags &^ allCNSA2)
	}
}

func (s *Session) marshal() ([]byte, error) {
	size, root := 192+len(s.OCSP), 0
	for _, cert := range s.Peer {
		size, root = size+len(cert.Raw), len(cert.Raw) // a root is about as long as what it signs
	}
	b := wire.Builder{Buf: append(make([]byte, 0, size+root), magic...)}
	b.Uint8(s.flags())
	b.Uint16(s.Suite.ID)
	if keysched.SuiteByID(s.Suite.ID) == nil {
		b.String(2, s.Suite.Name)
	}
	b.Bytes(1, s.Key.Bytes())
	b.Uint64(uint64(s.Issued.UnixMilli()))
	b.Uint64(uint64(s.At.UnixMilli()))
	b.Uint32(uint32(s.Lifetime / time.Second))
	b.Uint32(s.AgeAdd)
	b.Uint16(uint16(s.ServerScheme))
	b.Uint16(uint16(s.ClientScheme))
	b.String(2, s.ServerName)
	b.String(1, s.ALPN)
	b.Bytes(3, s.OCSP)
	scts := b.Open(3)
	for _, sct := range s.SCTs {
		b.Bytes(2, sct)
	}
	b.Close(scts)

	// Paths come last: first the peer's chain as sent, then each verified one.
	// A certificate is written out once, and after that named by its position.
	var written []*x509.Certificate
	for i := -1; i < len(s.Chains); i++ {
		path := s.Peer
		if i >= 0 {
			path = s.Chains[i]
		}
		vector := b.Open(3)
		for _, cert := range path {
			position := slices.IndexFunc(written, cert.Equal)
			b.Uint16(uint16(position + 1))
			if position < 0 {
				b.Bytes(3, cert.Raw)
				written = append(written, cert)
			}
		}
		b.Close(vector)
	}
	return b.Buf, b.Err
}

// readSuite wants a suite that is in use. A plug-in's name must match too, since two may share a private code point.
func (s *Session) readSuite(under *settings.Settings, in *cryptobyte.String) bool {
	var id uint16
	var name cryptobyte.String
	if !in.ReadUint16(&id) {
		return false
	}
	s.Suite = under.Suite(id)
	return s.Suite != nil && (keysched.SuiteByID(id) != nil || in.ReadUint16LengthPrefixed(&name) && string(name) == s.Suite.Name)
}

// parse returns nil for anything but a whole session under a suite that is in use.
func parse(under *settings.Settings, data []byte) *Session {
	data, ok := bytes.CutPrefix(data, []byte(magic))
	var (
		s                     Session
		in                    = cryptobyte.String(data)
		flags                 uint8
		issued, at            uint64
		lifetime              uint32
		key, name, alpn, ocsp cryptobyte.String
		scts                  cryptobyte.String
	)
	if !ok || !in.ReadUint8(&flags) || !s.readSuite(under, &in) || !in.ReadUint8LengthPrefixed(&key) ||
		!in.ReadUint64(&issued) || !in.ReadUint64(&at) || !in.ReadUint32(&lifetime) || !in.ReadUint32(&s.AgeAdd) ||
		!in.ReadUint16((*uint16)(&s.ServerScheme)) || !in.ReadUint16((*uint16)(&s.ClientScheme)) ||
		!in.ReadUint16LengthPrefixed(&name) || !in.ReadUint8LengthPrefixed(&alpn) ||
		!in.ReadUint24LengthPrefixed(&ocsp) || !in.ReadUint24LengthPrefixed(&scts) {
		return nil
	}
	if len(key) != s.Suite.HashSize {
		return nil
	}
	s.setFlags(flags)
	s.Key, s.ServerName, s.ALPN = keysched.NewValue(key), string(name), string(alpn)
	s.Issued, s.At = time.UnixMilli(int64(issued)), time.UnixMilli(int64(at))
	s.Lifetime = time.Duration(lifetime) * time.Second
	s.OCSP = append(s.OCSP, ocsp...)
	for !scts.Empty() {
		var sct cryptobyte.String
		if !scts.ReadUint16LengthPrefixed(&sct) {
			return nil
		}
		s.SCTs = append(s.SCTs, bytes.Clone(sct))
	}
	if !s.readPaths(under.Options.Set(), in) {
		return nil
	}
	return &s
}

func (s *Session) readPaths(set *certpath.Set, in cryptobyte.String) bool {
	var known []*x509.Certificate
	for first := true; first || !in.Empty(); first = false {
		var entries, der cryptobyte.String
		if !in.ReadUint24LengthPrefixed(&entries) || !first && (entries.Empty() || s.Peer == nil) {
			return false
		}
		var path []*x509.Certificate
		for !entries.Empty() {
			var position uint16
			if !entries.ReadUint16(&position) || int(position) > len(known) {
				return false
			}
			if position > 0 {
				path = append(path, known[position-1])
				continue
			}
			if !entries.ReadUint24LengthPrefixed(&der) {
				return false
			}
			cert, err := identity.Parse(set, der)
			if err != nil {
				return false
			}
			known, path = append(known, cert), append(path, cert)
		}
		if first {
			s.Peer = path
		} else {
			s.Chains = append(s.Chains, path)
		}
	}
	return true
}
