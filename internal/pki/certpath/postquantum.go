package certpath

import (
	"crypto/x509"
	"slices"

	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// PostQuantumPath reports whether a verified chain, such as [Set.Verify]
// returns, is post-quantum. It is if the leaf's key is post-quantum, and so is
// every signature on which trust in that key rests. The last certificate is
// trusted as it is, so the signature on it does not count.
func (s *Set) PostQuantumPath(verified []*x509.Certificate) bool {
	return len(verified) > 0 && s.postQuantum(verified[0], verified[:len(verified)-1])
}

// PostQuantumChain is [Set.PostQuantumPath] for a chain as it is presented,
// with the leaf first. It verifies nothing. Since it cannot know which
// certificate a peer will trust, every signature counts, except the one that a
// root at the end has made on itself.
func (s *Set) PostQuantumChain(chain []*x509.Certificate) bool {
	if len(chain) == 0 {
		return false
	}
	signed := chain
	// A post-quantum key under its issuer's name may have been certified by the
	// CA's old classical key. If it signed itself, counting it changes nothing.
	if last := chain[len(chain)-1]; format.SelfIssued(last) && !s.postQuantumKey(last) {
		signed = chain[:len(chain)-1]
	}
	return s.postQuantum(chain[0], signed)
}

// postQuantum is the definition of a post-quantum chain. The keys of the CAs
// need no test, because a signature is of the scheme of its signer's key.
func (s *Set) postQuantum(leaf *x509.Certificate, signed []*x509.Certificate) bool {
	return s.postQuantumKey(leaf) && !slices.ContainsFunc(signed, func(cert *x509.Certificate) bool {
		_, postQuantum := s.SignedWith(cert)
		return !postQuantum
	})
}

func (s *Set) postQuantumKey(cert *x509.Certificate) bool {
	key := cert.PublicKey
	if key == nil { // as x509.ParseCertificate leaves a key that it does not know
		key, _ = s.PublicKey(cert.RawSubjectPublicKeyInfo)
	}
	scheme := s.SchemeOf(key)
	return scheme != nil && scheme.PostQuantum()
}
