package handshake

import (
	"cmp"
	"crypto/tls"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

var (
	classicalChainSchemes   = wire.Encode(settings.ClassicalChainSchemes)
	plainClassicalSchemes   = wire.Encode(settings.PlainClassicalSchemes)
	plainPostQuantumSchemes = wire.Encode(settings.PlainPostQuantumSchemes)
)

// acceptable returns what we tell the peer about the certificates that we accept.
// older has the schemes that a client offers for earlier versions, if any.
func (c *core) acceptable(older wire.Codes) wire.Acceptable {
	s := c.settings
	a := wire.Acceptable{Schemes: make(wire.Codes, 0, 2*(len(s.PeerSchemes)+len(settings.PKCS1Schemes))), OCSP: true, SCT: true}
	if s.PlainSchemesFirst() {
		if older == nil {
			older = plainClassicalSchemes
		}
		a.Schemes = append(append(a.Schemes, plainPostQuantumSchemes...), older...)
	}
	for _, scheme := range s.PeerSchemes {
		a.Schemes = include(a.Schemes, scheme.CodePoint())
	}
	if s.Announced != nil {
		a.Authorities, a.Held = s.Announced.Names, s.Announced.Held
	}
	a.Anchors = listOf(s.RequestedAnchors())
	if s.ClassicalRoots {
		a.CertSchemes = classicalChainSchemes
	}
	forChains := &a.Schemes
	more, pkcs1 := schemesForChainsOnly(s)
	if len(more) > 0 {
		a.CertSchemes, forChains = slices.Clone(a.Schemes), &a.CertSchemes
		for _, scheme := range more {
			a.CertSchemes = a.CertSchemes.With(uint16(scheme.CodePoint()))
		}
	}
	for _, code := range pkcs1 {
		*forChains = include(*forChains, code)
	}
	return a
}

func include(list wire.Codes, code tls.SignatureScheme) wire.Codes {
	if list.Has(uint16(code)) {
		return list
	}
	return list.With(uint16(code))
}

// schemesForChainsOnly returns those that signature_algorithms_cert should add, and
// the codes of PKCS #1, which need no such extension. The schemes option limits the
// handshake's signature, and not the chain's.
//
// Some firewalls reset a hello that has ML-DSA in that extension. A server that
// has no chain within the list sends another all the same (RFC 8446, Section
// 4.4.2.2). So a client adds schemes only where their absence could make the
// server pass over a post-quantum chain for a classical one.
func schemesForChainsOnly(s *settings.Settings) (more []sig.Scheme, pkcs1 []tls.SignatureScheme) {
	if s.Policy < judge.RequireAll {
		pkcs1 = settings.PKCS1Schemes
	}
	if s.Options.Schemes == nil {
		return nil, pkcs1
	}
	more = settings.Filter(s.VerifiableSchemes(), func(scheme sig.Scheme) bool {
		return settings.FindScheme(s.PeerSchemes, scheme.CodePoint()) == nil && s.Policy.AllowsScheme(scheme)
	})
	switch postQuantum := len(settings.Filter(s.PeerSchemes, sig.Scheme.PostQuantum)); {
	case !s.IsClient:
	case postQuantum == 0 || !slices.ContainsFunc(more, sig.Scheme.PostQuantum):
		return nil, pkcs1
	case postQuantum == len(s.PeerSchemes):
		return nil, nil // so that no classical chain is within the list either
	}
	return more, pkcs1
}

// approveOwnChain fails unless the peer can check own's signature and the policy
// allows its chain. It then records that this is the chain we present.
func (c *core) approveOwnChain(own identity.Own, peer *wire.Acceptable) error {
	if own.Scheme == nil {
		return c.noCommonScheme(own, peer.Schemes)
	}
	if err := identity.CheckOwn(c.settings, own.Strength); err != nil {
		return err
	}
	c.facts.OwnChain, c.facts.Auth.OwnStrength = own.Cert.Certificate, own.Strength
	*c.facts.Auth.Scheme(c.isClient) = own.Scheme.CodePoint()
	return nil
}

// noCommonScheme is the error for a certificate that the peer could not check. It blames the side that is classical.
func (c *core) noCommonScheme(own identity.Own, offered wire.Codes) error {
	s, known := c.settings, c.settings.Options
	isOffered := func(scheme sig.Scheme) bool { return offered.Has(uint16(scheme.CodePoint())) }
	takesPostQuantum := slices.ContainsFunc(settings.Filter(known.Set().Schemes(), sig.Scheme.PostQuantum), isOffered)
	switch onlyClassical := !identity.HasPostQuantumKey(s, own); {
	case s.Policy >= judge.RequireAll && onlyClassical:
		return settings.RefuseAuthentication(report.OwnCertificate)
	case s.Policy >= judge.RequireAll && !takesPostQuantum:
		return settings.RefuseAuthentication(report.PeerNoSignature)
	case s.Policy >= judge.RequireCNSA2:
		return settings.RefuseAuthentication(report.NotCNSA2)
	case onlyClassical && takesPostQuantum && !slices.ContainsFunc(sig.Classical(), isOffered):
		return alert.Errorf(alert.HandshakeFailure, "our own certificate chain is classical, and the peer accepts only post-quantum signature algorithms")
	}
	var names []string
	for i := range min(offered.Len(), 32) {
		names = append(names, known.SchemeName(tls.SignatureScheme(offered.At(i))))
	}
	return alert.Errorf(alert.HandshakeFailure, "peer doesn't support any of the certificate's signature algorithms; it offers %s", strings.Join(names, ", "))
}

// sendCertificate writes our Certificate, with the staples that the peer has asked for.
func (c *core) sendCertificate(own identity.Own, peer *wire.Acceptable) (err error) {
	var certificate wire.Certificate
	certificate.Chain, certificate.Omitted = shorten(own.Cert.Certificate, peer.Held)
	certificate.Matched = identity.Anchor(own.Cert, peer) != ""
	if peer.OCSP {
		certificate.OCSP = own.Cert.OCSPStaple
	}
	if peer.SCT {
		certificate.SCTs, err = wire.NewStrings(2, own.Cert.SignedCertificateTimestamps)
	}
	c.wrote(certificate.Append(c.builder()))
	return err
}

// shorten leaves out the end of a chain, as far as the peer holds those very
// certificates. The name of a CA is never enough: it may stand for two keys, and other
// stacks list names of which they have no certificate.
func shorten(chain [][]byte, held wire.Digests) (sent [][]byte, omitted wire.Digests) {
	for held != nil && len(chain) > 1 && len(chain) <= wire.MaxCertificates {
		last := wire.DigestOf(chain[len(chain)-1])
		if !held.Has(last) {
			break
		}
		chain, omitted = chain[:len(chain)-1], append(last[:], omitted...)
	}
	return chain, omitted
}

// restore undoes [shorten], so that the chain is judged exactly as if it had all been sent.
func (c *core) restore(certificate *wire.Certificate) error {
	announced := c.settings.Announced
	for digest := range certificate.Omitted.All() {
		if announced == nil {
			return wire.Unsolicited(wire.ExtHeldCertificates, wire.TypeCertificate)
		}
		der := announced.Certificate(digest)
		if der == nil {
			return alert.Errorf(alert.IllegalParameter, "peer left out a certificate that we have not announced")
		}
		certificate.Chain = append(certificate.Chain, der)
	}
	return nil
}

// sendCertificateVerify signs the transcript so far.
func (c *core) sendCertificateVerify(own identity.Own) error {
	signature, err := own.Scheme.Sign(own.Signer, c.signedContent(c.isClient))
	if err != nil {
		c.flush() // as from crypto/tls, the peer gets our chain and then the alert
		return alert.Errorf(alert.InternalError, "failed to sign handshake: %w", err)
	}
	verify := wire.CertificateVerify{Scheme: own.Scheme.CodePoint(), Signature: signature}
	c.wrote(verify.Append(c.builder()))
	return nil
}

var signaturePadding = strings.Repeat(" ", 64)

// signedContent returns what a CertificateVerify covers (Section 4.4.3).
func (c *core) signedContent(byClient bool) []byte {
	context := "TLS 1.3, server CertificateVerify\x00"
	if byClient {
		context = "TLS 1.3, client CertificateVerify\x00"
	}
	return c.keys.transcript.Sum(append(append(c.scratch[:0], signaturePadding...), context...))
}

// checkChain puts the peer's chain, which is not empty, before the judge. The peer has proved nothing yet.
func (c *core) checkChain(certificate *wire.Certificate) error {
	if err := cmp.Or(c.restore(certificate), c.takeMatch(certificate)); err != nil {
		return err
	}
	auth := &c.facts.Auth
	auth.OCSP, auth.SCTs = append(auth.OCSP, certificate.OCSP...), certificate.SCTs.Clone()
	certs, err := identity.ParsePeer(c.settings, certificate.Chain)
	if err != nil {
		return err
	}
	c.facts.Claimed = certs[0]
	known := c.facts.ForJudge(c.settings)
	known.Certificates = certs
	verdict := identity.Judge(c.settings, known)
	if verdict.Err != nil {
		return verdict.Err
	}
	if certs[0].PublicKey == nil {
		return alert.Errorf(alert.UnsupportedCert, "the peer's certificate has a key of an unknown algorithm")
	}
	auth.Peer, auth.Chains, auth.PeerStrength = certs, verdict.Paths, verdict.Peer
	return identity.AskCaller(c.settings, certs, verdict.Paths)
}

// checkProof takes the peer's CertificateVerify (Section 4.4.3). Its signature must be
// of a scheme that we offered, by the leaf's key, over the transcript so far.
func (c *core) checkProof(m wire.Message) error {
	var verify wire.CertificateVerify
	if err := verify.Parse(m); err != nil {
		return err
	}
	auth := &c.facts.Auth
	scheme, key := settings.FindScheme(c.settings.PeerSchemes, verify.Scheme), auth.Peer[0].PublicKey
	if scheme == nil {
		return alert.Errorf(alert.IllegalParameter, "peer signed with %s, which we did not offer", c.settings.Options.SchemeName(verify.Scheme))
	}
	if !scheme.Accepts(key) {
		return alert.Errorf(alert.IllegalParameter, "peer signed with %s, which does not suit its key", scheme.Name())
	}
	if err := scheme.Verify(key, c.signedContent(!c.isClient), verify.Signature); err != nil {
		return alert.Errorf(alert.DecryptError, "invalid signature by the peer's certificate: %w", err)
	}
	*auth.Scheme(!c.isClient), c.facts.Proved = verify.Scheme, true
	if !scheme.PostQuantum() {
		auth.PeerStrength = min(auth.PeerStrength, judge.Classical)
	}
	c.keys.transcript.Write(m)
	return nil
}

// approve puts the whole handshake before the judge. Every path to a connection leads through it.
func (c *core) approve() error {
	return identity.Confirm(c.settings, c.facts.ForJudge(c.settings)).Err
}

// askCaller follows approve, and lets the config's VerifyConnection refuse the peer too.
func (c *core) askCaller() error {
	verify := c.settings.Config.VerifyConnection
	if verify == nil {
		return nil
	}
	auth, set := &c.facts.Auth, c.settings.Options.Set()
	var before judge.Strength
	if len(auth.Chains) > 1 {
		before = judge.RatePaths(set, auth.Chains)
	}
	if err := verify(c.transport.ConnectionState()); err != nil {
		return alert.Wrap(alert.BadCertificate, err)
	}
	// The callback of a config that has options of its own overwrites the chains that fail those.
	if before != judge.None && auth.PeerStrength <= before {
		auth.PeerStrength = min(auth.PeerStrength, judge.RatePaths(set, auth.Chains))
	}
	return nil
}

// callbackFailed returns the error of a callback for which crypto/tls sends no alert.
func (c *core) callbackFailed(err error) error {
	return &alert.Error{Alert: alert.InternalError, Cause: err, Unsent: c.settings.Options.CoarseAlerts}
}
