package format_test

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"math/big"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

// Every CA of the bundle has signed every other, and all claim the root's name,
// so there are factorially many paths, and each seems to reach the root.
func TestHostileBundleIsBounded(t *testing.T) {
	scheme := NewCountingScheme()
	s := With(scheme)
	template := CATemplate("root", time.Hour)
	root := Must(s.Issue(template, scheme, nil))
	keys := make([]crypto.Signer, 12)
	for i := range keys {
		keys[i] = Must(scheme.GenerateKey())
	}
	var bundle []*x509.Certificate
	for _, key := range keys {
		for _, signer := range keys {
			bundle = append(bundle, Must(s.CreateCertificate(template, template, key.Public(), signer)))
		}
	}
	scheme.Certs.Store(0)
	if _, err := s.Verify(bundle[1], certpath.VerifyOptions{Roots: PoolOf(root.Leaf), Intermediates: bundle}); err == nil {
		t.Error("the bundle verifies")
	}
	if calls := scheme.Certs.Load(); calls == 0 || calls > 100 {
		t.Errorf("%d signatures were checked, want 1 to 100", calls)
	}
	if keys, links := s.Cached(); keys+links > 0 {
		t.Error("an untrusted bundle got into the cache")
	}
}

func TestConcurrentVerifyAndBoundedCache(t *testing.T) {
	s, h := With(), NewChains(falcon.Falcon512())
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range format.MaxCacheEntries/4 + 2 {
				ca := Must(s.CreateCertificate(h.Intermediate.Leaf, h.Root.Leaf, h.Intermediate.Leaf.PublicKey, SignerOf(&h.Root)))
				if _, err := s.Verify(h.Server.Leaf, certpath.VerifyOptions{Roots: h.Roots, Intermediates: []*x509.Certificate{ca}}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if _, n := s.Cached(); n == 0 || n > format.MaxCacheEntries {
		t.Errorf("the cache has %d links", n)
	}
}

func TestRSALimit(t *testing.T) {
	h := NewChains(sig.Ed25519())
	for bits, allowed := range map[int]bool{8192: true, 8193: false} {
		key := &rsa.PublicKey{N: new(big.Int).SetBit(big.NewInt(1), bits-1, 1), E: 65537}
		der := Must(x509.CreateCertificate(rand.Reader, h.Server.Leaf, h.Root.Leaf, key, SignerOf(&h.Root)))
		plain := Must(x509.ParseCertificate(der))
		opts := OptionsOf(h)
		opts.Intermediates = append(opts.Intermediates, plain)
		for _, err := range []error{ErrorOf(Algorithms.ParseCertificate(der)), ErrorOf(Algorithms.Verify(plain, opts)), ErrorOf(Algorithms.Verify(h.Server.Leaf, opts))} {
			if !allowed {
				WantError(t, err, "8193", "8192")
			} else if err != nil {
				t.Error(err)
			}
		}
	}
	huge := asn.Encode(asn1.INTEGER, bytes.Repeat([]byte{0x7f}, 2000))
	WantError(t, ErrorOf(Must(Algorithms.ParseFile("key", asn.Encode(asn1.SEQUENCE, asn.Element{2, 1, 0}, huge, huge))).PrivateKey(nil)), "15999", "8192")
}
