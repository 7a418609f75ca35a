package certpath_test

import (
	"crypto"
	"crypto/x509"
	"fmt"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/slhdsa"
)

// atTwoSizes times the function that prepare returns, for n and for ten times n.
func atTwoSizes(b *testing.B, n int, prepare func(n int) func()) {
	for _, n := range []int{n, 10 * n} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for run := prepare(n); b.Loop(); {
				run()
			}
		})
	}
}

func BenchmarkCostOfConstraints(b *testing.B) {
	atTwoSizes(b, 1000, func(n int) func() {
		ca := *CATemplate("root", time.Hour)
		leaf := LeafTemplate(Must(ParseNames("localhost")), &ca, 0, x509.ExtKeyUsageServerAuth)
		for i := range n {
			host := fmt.Sprintf("h%d.example", i)
			ca.PermittedEmailAddresses, ca.ExcludedEmailAddresses = append(ca.PermittedEmailAddresses, host), append(ca.ExcludedEmailAddresses, "x"+host)
			leaf.EmailAddresses, leaf.URIs = append(leaf.EmailAddresses, "a@"+host), append(leaf.URIs, &url.URL{Scheme: "spiffe", Host: host})
		}
		ca.PermittedURIDomains, ca.ExcludedURIDomains = ca.PermittedEmailAddresses, ca.ExcludedEmailAddresses
		root := Must(Algorithms.Issue(&ca, sig.Ed25519(), nil))
		leaf, opts := Must(Algorithms.Issue(leaf, sig.Ed25519(), &root)).Leaf, certpath.VerifyOptions{Roots: PoolOf(root.Leaf)}
		return func() { Must(Algorithms.Verify(leaf, opts)) }
	})
}

func BenchmarkCostOfTrustSettings(b *testing.B) {
	atTwoSizes(b, 2000, func(n int) func() {
		var bundle []byte
		for i := range n {
			bundle = append(bundle, AsPEM("TRUSTED CERTIFICATE", NewCA(fmt.Sprint(i), sig.Ed25519(), nil).Leaf.Raw, TrustSettings(format.OIDServerAuth, ""))...)
		}
		return func() {
			Succeed(Algorithms.AppendCertsFromPEM(x509.NewCertPool(), bundle))
		}
	})
}

// strangersChain returns a leaf, and n CAs above it that end in a namesake of the trusted root.
func strangersChain(scheme sig.Scheme, n int) (*x509.Certificate, certpath.VerifyOptions) {
	opts, ca := certpath.VerifyOptions{Roots: PoolOf(NewCA("root", scheme, nil).Leaf)}, NewCA("root", scheme, nil)
	for i := range n {
		ca = NewCA(fmt.Sprint(i), scheme, ca)
		opts.Intermediates = append(opts.Intermediates, ca.Leaf)
	}
	return NewLeaf(sig.Ed25519(), ca), opts
}

func BenchmarkCostOfAStranger(b *testing.B) {
	atTwoSizes(b, 2, func(n int) func() {
		leaf, opts := strangersChain(slhdsa.All()[1], n)
		return func() {
			if _, err := Algorithms.Verify(leaf, opts); err == nil {
				b.Fatal("the stranger got in")
			}
		}
	})
}

// A slowScheme passes for a hash-based one, and counts the signatures that it verifies.
type slowScheme struct {
	sig.X509Scheme
	checks *atomic.Int64
}

func (slowScheme) CAOnly() bool { return true }

func (s slowScheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	s.checks.Add(1)
	return s.X509Scheme.Verify(key, message, signature)
}

func TestStrangerCostsFewSlowSignatures(t *testing.T) {
	scheme := slowScheme{NewCountingScheme().X509Scheme, new(atomic.Int64)}
	leaf, opts := strangersChain(scheme.X509Scheme, 5)
	WantError(t, ErrorOf(With(scheme).Verify(leaf, opts)), "was not signed by the trusted")
	if n := scheme.checks.Swap(0); n != 1 {
		t.Errorf("a long chain costs %d signatures", n)
	}
	impostor := NewCA("root", scheme.X509Scheme, nil)
	for range 2 * certpath.MaxForgeries {
		opts.Intermediates = append(opts.Intermediates, NewCA("4", scheme.X509Scheme, impostor).Leaf)
	}
	WantError(t, ErrorOf(With(scheme).Verify(leaf, opts)), "was not signed by the trusted")
	if n := scheme.checks.Load(); n != certpath.MaxForgeries {
		t.Errorf("a wide chain costs %d signatures", n)
	}
}
