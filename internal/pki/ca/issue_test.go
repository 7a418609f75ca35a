package ca_test

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

func TestEveryScheme(t *testing.T) {
	for _, scheme := range Algorithms.AllSchemes() {
		code := scheme.CodePoint()
		switch {
		case code == tls.PSSWithSHA384 || code == tls.PSSWithSHA512: // only the keys are larger
			continue
		case strings.Contains(scheme.Name(), "_rsa") && scheme.Name() != "mldsa44_rsa2048_pss", sig.CAOnly(scheme) && scheme.Name() != "slhdsa_sha2_128f":
			continue // slow, and rows of the same code
		case testing.Short() && scheme.Name() != "falcon512" && scheme.Name() != "mldsa44":
			continue
		case code == tls.PSSWithSHA256:
			code = tls.PKCS1WithSHA256
		}
		t.Run(scheme.Name(), func(t *testing.T) {
			h := Must(NewHierarchy(HierarchyOptions{Scheme: scheme, LeafScheme: falcon.Falcon512()}))
			if got, pq := Algorithms.SignedWith(Must(x509.ParseCertificate(h.Server.Certificate[0]))); got != code || pq != scheme.PostQuantum() {
				t.Errorf("SignedWith = %v, %v", got, pq)
			}
			list := Must(Algorithms.CreateCRL(CRLTemplate(h.Client.Leaf), h.Root.Leaf, SignerOf(&h.Root)))
			opts := certpath.VerifyOptions{Roots: h.Roots, CRLs: []*x509.RevocationList{list}, KeyUsages: EveryUsage}
			Must(Algorithms.Verify(h.Server.Leaf, opts))
			if e, ok := errors.AsType[crl.RevokedError](ErrorOf(Algorithms.Verify(h.Client.Leaf, opts))); !ok || e.Cert != h.Client.Leaf {
				t.Error("the client is not revoked")
			}
			request := Must(Algorithms.CreateRequest(Must(ParseNames("example.com")), SignerOf(&h.Root)))
			if sig.CAOnly(scheme) {
				WantError(t, ErrorOf(Algorithms.SignRequest(request, &h.Root, SignOptions{})), "for CAs only")
			} else {
				opts.DNSName = "example.com"
			}
			Must(Algorithms.Verify(Must(Algorithms.SignRequest(request, &h.Root, SignOptions{CA: sig.CAOnly(scheme)}))[0], opts))

			damaged := bytes.Replace(request.Raw, []byte("example.com"), []byte("example.net"), 1)
			WantError(t, ErrorOf(Algorithms.ParseRequest(damaged)), "the request's signature")
		})
	}
}

// With a deterministic signature, the result must be crypto/x509's to the byte.
func TestCreateCertificateBesideX509(t *testing.T) {
	h := NewChains(sig.Ed25519())
	template := *h.Intermediate.Leaf
	template.SubjectKeyId = nil
	key, signer := h.Server.Leaf.PublicKey, SignerOf(&h.Root)
	want := Must(x509.CreateCertificate(rand.Reader, &template, h.Root.Leaf, key, signer))
	if got := Must(Algorithms.CreateCertificate(&template, h.Root.Leaf, key, signer)); !bytes.Equal(got.Raw, want) {
		t.Error("the certificates differ")
	}
	WantError(t, ErrorOf(Algorithms.CreateCertificate(&template, h.Root.Leaf, key, SignerOf(&h.Server))), "does not match")
	WantError(t, ErrorOf(Algorithms.CreateCertificate(&template, h.Root.Leaf, key, faulty{signer})), "faulty")
}

type faulty struct{ crypto.Signer }

func (faulty) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return make([]byte, 64), nil
}

func TestSignRequest(t *testing.T) {
	h := NewChains(falcon.Falcon512())
	template := Must(ParseNames("a.example.com"))
	isCA := slices.IndexFunc(h.Root.Leaf.Extensions, func(e pkix.Extension) bool { return e.Id.String() == "2.5.29.19" })
	template.ExtraExtensions = h.Root.Leaf.Extensions[isCA:][:1]
	request := Must(Algorithms.CreateRequest(template, SignerOf(&h.Client)))

	chain := Must(Algorithms.SignRequest(request, h.Issuer(), SignOptions{Validity: 2 * DefaultCAValidity}))
	if len(chain) != 2 || chain[0].IsCA || !chain[0].NotAfter.Equal(chain[1].NotAfter) {
		t.Errorf("%d certificates; CA: %v; until %v", len(chain), chain[0].IsCA, chain[0].NotAfter)
	}
	constrained := CATemplate("constrained", time.Hour)
	constrained.PermittedDNSDomains = []string{"example.net"}
	for want, ca := range map[string]*x509.Certificate{"not permitted": constrained, "expired": CATemplate("expired", -time.Minute)} {
		WantError(t, ErrorOf(Algorithms.SignRequest(request, new(Must(Algorithms.Issue(ca, falcon.Falcon512(), nil))), SignOptions{})), want)
	}
	nameless := Must(Algorithms.CreateRequest(&x509.CertificateRequest{Subject: pkix.Name{CommonName: "not a host"}}, SignerOf(&h.Client)))
	WantError(t, ErrorOf(Algorithms.SignRequest(nameless, h.Issuer(), SignOptions{})), "no alternative names")
}

func TestOpenSSLRequestsAndCRLs(t *testing.T) {
	for _, folder := range []string{"falcon512/", "falcon1024/", "p256_falcon512/"} {
		server := CertsIn(folder + "server-chain.pem")
		if request := Must(Open(folder + "server.csr").Request()); !SamePublicKey(request.PublicKey, server[0].PublicKey) {
			t.Errorf("%s: the request has another key", folder)
		}
		opts := certpath.VerifyOptions{Roots: Must(Algorithms.LoadPool(Fixture(folder + "root.pem"))), Intermediates: server[1:], CRLs: Must(Open(folder + "intermediate.crl").CRLs()), PartialCRLs: true}
		Must(Algorithms.Verify(server[0], opts))
		WantError(t, ErrorOf(Algorithms.Verify(CertsIn(folder + "revoked.pem")[0], opts)), "was revoked")
	}
}

func TestParseNames(t *testing.T) {
	r := Must(ParseNames("Example.com.", "*.a_b.example", "[::1]", "10.0.0.1", "ops+tls@example.com", "spiffe://example.com/job"))
	if !slices.Equal(r.DNSNames, []string{"example.com", "*.a_b.example"}) || len(r.IPAddresses) != 2 || len(r.EmailAddresses) != 1 || len(r.URIs) != 1 {
		t.Errorf("got %v %v %v %v", r.DNSNames, r.IPAddresses, r.EmailAddresses, r.URIs)
	}
	for _, name := range []string{"", "*", "a..b", "a b", "-a", "a.*.b", "example.com:443", "[::1]:443", "fe80::1%eth0", "bücher.example", "@a", "10.0.0.256"} {
		WantError(t, ErrorOf(ParseNames(name)), "is not a DNS name")
	}
}

func TestWith(t *testing.T) {
	own := NewCountingScheme()
	schemes := With(sig.ECDSAP384(), own).Schemes()
	classical := slices.IndexFunc(schemes, func(s sig.Scheme) bool { return !s.PostQuantum() })
	if len(schemes) != len(Algorithms.Schemes()) || schemes[0] != own || schemes[classical] != sig.ECDSAP384() ||
		slices.ContainsFunc(schemes[classical:], sig.Scheme.PostQuantum) {
		t.Errorf("wrong order or repeats in %v", schemes)
	}
}
