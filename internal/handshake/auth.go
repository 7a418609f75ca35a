package handshake

import (
	"crypto/tls"
	"strings"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/identity"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/wire"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// writeSchemes writes the extensions that say what the peer may sign with. The
// schemes option limits the handshake's signature but not the chain's, so with
// it, chains get a list of their own.
func (c *core) writeSchemes(b *wire.Builder) {
	write := func(t wire.Extension, forChains bool, lists ...[]sig.Scheme) {
		list, extension := b.OpenList(t)
		for i, schemes := range lists {
			for _, s := range schemes {
				repeated := i > 0 && settings.FindScheme(lists[0], s.CodePoint()) != nil
				if !repeated && (s.PostQuantum() || c.Policy != settings.RequireAll) {
					b.Uint16(uint16(s.CodePoint()))
				}
			}
		}
		if forChains && c.Policy != settings.RequireAll {
			for _, code := range settings.PKCS1Schemes {
				b.Uint16(uint16(code))
			}
		}
		b.Close(list, extension)
	}
	write(wire.ExtSchemes, c.Schemes == nil, c.PeerSchemes)
	if c.Schemes != nil {
		write(wire.ExtCertSchemes, true, c.PeerSchemes, settings.DefaultSchemes())
	}
}

// writeStapleRequests asks for an OCSP response and for SCTs.
func writeStapleRequests(b *wire.Builder, statusRequest []byte) {
	b.Extension(wire.ExtStatusRequest, statusRequest)
	b.Extension(wire.ExtSCT, nil)
}

// adopt makes own the certificate that we present.
func (c *core) adopt(own identity.Own) error {
	if c.Policy == settings.RequireAll && !own.PostQuantum {
		return c.Refuse(report.OwnCertificate)
	}
	c.OwnChain, c.OwnPostQuantum = own.Cert.Certificate, own.PostQuantum
	*c.schemeOf(c.IsClient) = own.Scheme.CodePoint()
	return nil
}

func (c *core) schemeOf(client bool) *tls.SignatureScheme {
	if client {
		return &c.ClientScheme
	}
	return &c.ServerScheme
}

// noCommonScheme is the error for a certificate that the peer could not check.
func (c *core) noCommonScheme(wishes *wire.Wishes) error {
	var names []string
	offersPostQuantum := false
	for _, code := range wire.Decode[tls.SignatureScheme](wishes.Schemes) {
		known := c.KnownScheme(code)
		offersPostQuantum = offersPostQuantum || known != nil && known.PostQuantum()
		if len(names) < 32 {
			names = append(names, c.SchemeName(code))
		}
	}
	if c.Policy == settings.RequireAll && !offersPostQuantum {
		return c.Refuse(report.PeerNoSignature)
	}
	return alert.Errorf(alert.HandshakeFailure, "peer doesn't support any of the certificate's signature algorithms; it offers %s", strings.Join(names, ", "))
}

// sendCertificate writes Certificate and, unless own is empty, CertificateVerify.
func (c *core) sendCertificate(own identity.Own, wishes *wire.Wishes) error {
	b, message := c.begin(wire.TypeCertificate)
	b.Uint8(0) // no request context
	entries := b.Open(3)
	for i, der := range c.OwnChain {
		b.Bytes(3, der)
		extensions := b.Open(2)
		if i == 0 {
			writeStaples(b, own.Cert, wishes)
		}
		b.Close(extensions)
	}
	b.Close(entries)
	c.end(message)
	if own.Scheme == nil {
		return nil
	}

	signature, err := own.Scheme.Sign(own.Signer, c.signedContent(c.IsClient))
	if err != nil {
		return alert.Errorf(alert.InternalError, "failed to sign handshake: %w", err)
	}
	b, message = c.begin(wire.TypeCertificateVerify)
	b.Uint16(uint16(own.Scheme.CodePoint()))
	b.Bytes(2, signature)
	c.end(message)
	return nil
}

func writeStaples(b *wire.Builder, cert *tls.Certificate, wishes *wire.Wishes) {
	if wishes.OCSP && len(cert.OCSPStaple) > 0 {
		extension := b.OpenExtension(wire.ExtStatusRequest)
		b.Uint8(wire.StatusOCSP)
		b.Bytes(3, cert.OCSPStaple)
		b.Close(extension)
	}
	if wishes.SCT && len(cert.SignedCertificateTimestamps) > 0 {
		list, extension := b.OpenList(wire.ExtSCT)
		for _, sct := range cert.SignedCertificateTimestamps {
			b.Bytes(2, sct)
		}
		b.Close(list, extension)
	}
}

var signaturePadding = strings.Repeat(" ", 64)

// signedContent returns what a CertificateVerify covers (RFC 8446, Section 4.4.3).
func (c *core) signedContent(byClient bool) []byte {
	context := "TLS 1.3, server CertificateVerify\x00"
	if byClient {
		context = "TLS 1.3, client CertificateVerify\x00"
	}
	return c.transcript.Sum(append(append(c.scratch[:0], signaturePadding...), context...))
}

// onCertificate judges the peer's chain. The peer has proved nothing yet.
func (c *core) onCertificate(m wire.Message) (state, error) {
	var certificate wire.Certificate
	if err := certificate.Parse(m); err != nil {
		return failed, err
	}
	empty := len(certificate.Chain) == 0
	switch {
	case empty && c.IsClient:
		return failed, alert.Errorf(alert.DecodeError, "server sent an empty certificate chain")
	case empty && c.NeedsCertificate():
		return failed, alert.Errorf(alert.CertificateRequired, "client didn't provide a certificate")
	}
	c.OCSP, c.SCTs = append(c.OCSP, certificate.OCSP...), certificate.SCTs.Clone()
	if err := identity.VerifyPeer(c.Outcome, certificate.Chain); err != nil {
		return failed, err
	}
	c.transcript.Write(m)
	if empty {
		return awaitFinished, nil
	}
	return awaitCertificateVerify, nil
}

// onCertificateVerify checks that the peer holds the key of its chain.
func (c *core) onCertificateVerify(m wire.Message) (state, error) {
	var verify wire.CertificateVerify
	if err := verify.Parse(m); err != nil {
		return failed, err
	}
	scheme, key := settings.FindScheme(c.PeerSchemes, verify.Scheme), c.Peer[0].PublicKey
	if scheme == nil {
		return failed, alert.Errorf(alert.IllegalParameter, "peer signed with %s, which we did not offer", c.SchemeName(verify.Scheme))
	}
	if !scheme.Accepts(key) {
		return failed, alert.Errorf(alert.IllegalParameter, "peer signed with %s, which does not suit its key", scheme.Name())
	}
	if err := scheme.Verify(key, c.signedContent(!c.IsClient), verify.Signature); err != nil {
		return failed, alert.Errorf(alert.DecryptError, "invalid signature by the peer's certificate: %w", err)
	}
	*c.schemeOf(!c.IsClient) = verify.Scheme
	c.PeerPostQuantum = scheme.PostQuantum() && identity.PostQuantumPath(c.Set(), c.Chains)
	c.transcript.Write(m)
	return awaitFinished, nil
}

// approve lets the policy and then the caller judge the peer, on every path.
func (c *core) approve() error {
	if err := c.Enforce(); err != nil {
		return err
	}
	if verify := c.Config.VerifyConnection; verify != nil {
		return alert.Wrap(alert.BadCertificate, verify(c.State()))
	}
	return nil
}
