package handover

import (
	"crypto/tls"
	"crypto/x509"

	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
)

// peerOf returns the peer's certificates and verified chains in a session of
// crypto/tls's. Those fields are private, so they are read from the encoding that
// SessionState documents, to which a Go release may only append.
func peerOf(set *certpath.Set, state *tls.SessionState) (peer []*x509.Certificate, chains [][]*x509.Certificate, ok bool) {
	encoded, err := state.Bytes()
	defer clear(encoded) // it has the session's secret
	const (
		header = 2 + 1 + 2 + 8 // version, role, cipher suite and time of creation
		flags  = 1 + 1         // extended master secret and early data
	)
	in := cryptobyte.String(encoded)
	var secret, extra, sent, verified cryptobyte.String
	if err != nil || !in.Skip(header) || !in.ReadUint8LengthPrefixed(&secret) || !in.ReadUint24LengthPrefixed(&extra) ||
		!in.Skip(flags) || !in.ReadUint24LengthPrefixed(&sent) || !in.ReadUint24LengthPrefixed(&verified) {
		return nil, nil, false
	}
	for !sent.Empty() {
		var extensions cryptobyte.String
		cert := readCertificate(set, &sent)
		if cert == nil || !sent.ReadUint16LengthPrefixed(&extensions) {
			return nil, nil, false
		}
		peer = append(peer, cert)
	}
	for !verified.Empty() {
		var cas cryptobyte.String
		if len(peer) == 0 || !verified.ReadUint24LengthPrefixed(&cas) {
			return nil, nil, false
		}
		chain := []*x509.Certificate{peer[0]} // which the encoding leaves out
		for !cas.Empty() {
			cert := readCertificate(set, &cas)
			if cert == nil {
				return nil, nil, false
			}
			chain = append(chain, cert)
		}
		chains = append(chains, chain)
	}
	return peer, chains, true
}

// readCertificate returns nil unless in starts with a certificate and its length.
func readCertificate(set *certpath.Set, in *cryptobyte.String) *x509.Certificate {
	var der cryptobyte.String
	if !in.ReadUint24LengthPrefixed(&der) {
		return nil
	}
	cert, err := identity.Peek(set, der)
	if err != nil {
		return nil
	}
	return cert
}
