package identity

import (
	"crypto"
	"crypto/rsa"
	"crypto/tls"
	"sync"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/sig"
)

// Largest returns the bytes of our largest chain with its staples, and of our largest signature, together.
// also may be nil, or one that a callback has given.
func Largest(s *settings.Settings, also *tls.Certificate) int {
	chain, signature := 0, 0
	addKey := func(key crypto.PublicKey) {
		if scheme := SchemeFor(s.Options.SigningSchemes(), key); scheme != nil {
			signature = max(signature, SignatureSize(scheme, key))
		}
	}
	if also != nil {
		chain = chainSize(also)
		addKey(PublicKey(also))
	}
	for key := range ownKeys(s) {
		addKey(key)
	}
	for i := range s.Config.Certificates {
		chain = max(chain, chainSize(&s.Config.Certificates[i]))
	}
	for _, further := range s.Ruled().Chains {
		chain = max(chain, chainSize(further.Pair))
	}
	return chain + signature
}

func chainSize(cert *tls.Certificate) int {
	const entryHeader, sctHeader = 3 + 2, 2
	size := len(cert.OCSPStaple)
	for _, der := range cert.Certificate {
		size += entryHeader + len(der)
	}
	for _, sct := range cert.SignedCertificateTimestamps {
		size += sctHeader + len(sct)
	}
	return size
}

// MixesSchemes reports whether any of a server's sites is known to sign with another scheme than the chosen one.
func MixesSchemes(s *settings.Settings, chosen Own) bool {
	for key := range ownKeys(s) {
		if scheme := SchemeFor(s.Options.SigningSchemes(), key); scheme != nil {
			s.Sizes().NoteScheme(scheme.CodePoint())
		}
	}
	return s.Sizes().NoteScheme(chosen.Scheme.CodePoint())
}

var signatureSizes sync.Map // a func() int for each scheme's name

// SignatureSize returns that of a signature by key, to within the few bytes by which those may vary. No scheme
// says what that is, so each signs once with a key that is made for this. It returns zero if that fails.
func SignatureSize(scheme sig.Scheme, key crypto.PublicKey) int {
	if key, ok := key.(*rsa.PublicKey); ok {
		return key.Size()
	}
	size, known := signatureSizes.Load(scheme.Name())
	if !known {
		size, _ = signatureSizes.LoadOrStore(scheme.Name(), sync.OnceValue(func() int {
			signer, err := scheme.GenerateKey()
			if err != nil {
				return 0
			}
			signature, _ := scheme.Sign(signer, []byte("a sample"))
			return len(signature)
		}))
	}
	return size.(func() int)()
}
