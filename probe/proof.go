package probe

import (
	"crypto"
	"crypto/md5"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
)

// olderSchemes are those of TLS 1.2 that crypto/x509 checks. There a scheme does not fix ECDSA's curve.
var olderSchemes = map[tls.SignatureScheme]x509.SignatureAlgorithm{
	tls.PKCS1WithSHA1: x509.SHA1WithRSA, tls.PKCS1WithSHA256: x509.SHA256WithRSA, tls.PKCS1WithSHA384: x509.SHA384WithRSA, tls.PKCS1WithSHA512: x509.SHA512WithRSA,
	tls.ECDSAWithSHA1: x509.ECDSAWithSHA1, tls.ECDSAWithP256AndSHA256: x509.ECDSAWithSHA256,
	tls.ECDSAWithP384AndSHA384: x509.ECDSAWithSHA384, tls.ECDSAWithP521AndSHA512: x509.ECDSAWithSHA512,
}

var errUnproved = errors.New("the server has not proved that it holds the key")

// checkProof returns nil if an answer shows that the server holds its certificate's key. Before
// TLS 1.3 it signs both randoms and its parameters (RFC 5246 and RFC 4346, Section 7.4.3).
func (p *prober) checkProof(a answer) error {
	if a.finished {
		return nil
	}
	leaf, err := p.set().ParseCertificate(a.chain[0])
	if err != nil || a.signature == nil {
		return errUnproved
	}
	scheme := settings.FindScheme(p.Schemes, a.scheme)
	key, isRSA := leaf.PublicKey.(*rsa.PublicKey)
	switch {
	case isRSA && key.N.BitLen() > maxRSABits:
		return errUnproved
	case a.version < tls.VersionTLS12 && isRSA:
		first, second := md5.Sum(a.signed), sha1.Sum(a.signed)
		err = rsa.VerifyPKCS1v15(key, crypto.MD5SHA1, slices.Concat(first[:], second[:]), a.signature)
	case a.version < tls.VersionTLS12:
		err = leaf.CheckSignature(x509.ECDSAWithSHA1, a.signed, a.signature)
	case olderSchemes[a.scheme] != 0:
		err = leaf.CheckSignature(olderSchemes[a.scheme], a.signed, a.signature)
	case scheme != nil && scheme.Accepts(leaf.PublicKey):
		err = scheme.Verify(leaf.PublicKey, a.signed, a.signature)
	default:
		return errUnproved
	}
	if err != nil {
		return fmt.Errorf("the server's signature is not by that key: %w", err)
	}
	return nil
}

const maxRSABits = 16384

// proveKeyTransport finishes a handshake with each server that has signed nothing, and proves its key by decrypting.
func (p *prober) proveKeyTransport() {
	for _, c := range p.shown {
		if !c.proved && slices.Contains(suitesRSA, c.suite) {
			a, _ := p.ask(hello{groups: p.small().groups, newest: c.version, suites: suitesRSA, schemes: p.Schemes})
			p.note(a)
		}
	}
}
