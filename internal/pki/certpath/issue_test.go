package certpath

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

func TestEveryScheme(t *testing.T) {
	for _, scheme := range set.AllSchemes() {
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
			if got, pq := set.SignedWith(Must(x509.ParseCertificate(h.Server.Certificate[0]))); got != code || pq != scheme.PostQuantum() {
				t.Errorf("SignedWith = %v, %v", got, pq)
			}
			crl := Must(set.CreateCRL(crlTemplate(h.Client.Leaf), h.Root.Leaf, signerOf(&h.Root)))
			opts := VerifyOptions{Roots: h.Roots, CRLs: []*x509.RevocationList{crl}, KeyUsages: anyUsage}
			Must(Verify(h.Server.Leaf, opts))
			if e, ok := errors.AsType[RevokedError](second(Verify(h.Client.Leaf, opts))); !ok || e.Cert != h.Client.Leaf {
				t.Error("the client is not revoked")
			}
			request := Must(set.CreateRequest(Must(ParseNames("example.com")), signerOf(&h.Root)))
			if sig.CAOnly(scheme) {
				wantError(t, second(set.SignRequest(request, &h.Root, SignOptions{})), "for CAs only")
			} else {
				opts.DNSName = "example.com"
			}
			Must(Verify(Must(set.SignRequest(request, &h.Root, SignOptions{CA: sig.CAOnly(scheme)}))[0], opts))

			damaged := bytes.Replace(request.Raw, []byte("example.com"), []byte("example.net"), 1)
			wantError(t, second(set.ParseRequest(damaged)), "the request's signature")
		})
	}
}

// With a deterministic signature, the result must be crypto/x509's to the byte.
func TestCreateCertificateBesideX509(t *testing.T) {
	h := hierarchy(sig.Ed25519())
	template := *h.Intermediate.Leaf
	template.SubjectKeyId = nil
	key, signer := h.Server.Leaf.PublicKey, signerOf(&h.Root)
	want := Must(x509.CreateCertificate(rand.Reader, &template, h.Root.Leaf, key, signer))
	if got := Must(set.CreateCertificate(&template, h.Root.Leaf, key, signer)); !bytes.Equal(got.Raw, want) {
		t.Error("the certificates differ")
	}
	wantError(t, second(set.CreateCertificate(&template, h.Root.Leaf, key, signerOf(&h.Server))), "does not match")
	wantError(t, second(set.CreateCertificate(&template, h.Root.Leaf, key, faulty{signer})), "faulty")
}

type faulty struct{ crypto.Signer }

func (faulty) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return make([]byte, 64), nil
}

func TestSignRequest(t *testing.T) {
	h := hierarchy(falcon.Falcon512())
	template := Must(ParseNames("a.example.com"))
	isCA := slices.IndexFunc(h.Root.Leaf.Extensions, func(e pkix.Extension) bool { return e.Id.String() == "2.5.29.19" })
	template.ExtraExtensions = h.Root.Leaf.Extensions[isCA:][:1]
	request := Must(set.CreateRequest(template, signerOf(&h.Client)))

	chain := Must(set.SignRequest(request, h.Issuer(), SignOptions{Validity: 2 * defaultCAValidity}))
	if len(chain) != 2 || chain[0].IsCA || !chain[0].NotAfter.Equal(chain[1].NotAfter) {
		t.Errorf("%d certificates; CA: %v; until %v", len(chain), chain[0].IsCA, chain[0].NotAfter)
	}
	constrained := caTemplate("constrained", time.Hour)
	constrained.PermittedDNSDomains = []string{"example.net"}
	for want, ca := range map[string]*x509.Certificate{"not permitted": constrained, "expired": caTemplate("expired", -time.Minute)} {
		wantError(t, second(set.SignRequest(request, new(Must(set.Issue(ca, falcon.Falcon512(), nil))), SignOptions{})), want)
	}
	nameless := Must(set.CreateRequest(&x509.CertificateRequest{Subject: pkix.Name{CommonName: "not a host"}}, signerOf(&h.Client)))
	wantError(t, second(set.SignRequest(nameless, h.Issuer(), SignOptions{})), "no alternative names")
}

func crlTemplate(revoked ...*x509.Certificate) *x509.RevocationList {
	crl := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now().Add(-time.Hour), NextUpdate: time.Now().Add(time.Hour)}
	for _, cert := range revoked {
		crl.RevokedCertificateEntries = append(crl.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: cert.SerialNumber, RevocationTime: crl.ThisUpdate})
	}
	return crl
}

func TestCRLs(t *testing.T) {
	h := hierarchy(falcon.Falcon512())
	by := func(ca *tls.Certificate, template *x509.RevocationList) *x509.RevocationList {
		return Must(set.CreateCRL(template, ca.Leaf, signerOf(ca)))
	}
	clean, stale, delta := by(h.Intermediate, crlTemplate()), crlTemplate(), crlTemplate()
	stale.NextUpdate = time.Now().Add(-time.Minute)
	delta.ExtraExtensions = []pkix.Extension{{Id: []int{2, 5, 29, 27}, Critical: true, Value: []byte{2, 1, 1}}}
	forged := bytes.Clone(clean.Raw)
	forged[len(forged)-20] ^= 1
	other := Must(open("falcon512/intermediate.crl").CRLs())[0]

	// The intermediate's name with another key, and its key with another identifier.
	renamed := *h.Intermediate
	renamed.Leaf = new(*renamed.Leaf)
	renamed.Leaf.SubjectKeyId = []byte{1}
	namesake := Must(set.Issue(caTemplate(renamed.Leaf.Subject.CommonName, time.Hour), sig.Ed25519(), nil))

	for _, c := range []struct {
		crls lists
		want string
	}{
		{lists{other, clean, by(h.Intermediate, stale)}, ""},
		{lists{clean, by(&h.Root, crlTemplate(h.Server.Leaf))}, ""}, // the same serial number, from another CA
		{lists{clean, by(h.Intermediate, crlTemplate(h.Server.Leaf))}, `"CN=localhost" with serial number`},
		{lists{clean, by(&h.Root, crlTemplate(h.Intermediate.Leaf))}, `intermediate" with serial number`},
		{lists{clean, by(&namesake, crlTemplate())}, ""},
		{lists{clean, by(&namesake, crlTemplate(h.Server.Leaf))}, "was revoked"},
		{lists{clean, by(&renamed, crlTemplate(h.Server.Leaf))}, "was revoked"},
		{lists{by(h.Intermediate, stale)}, "not current"},
		{lists{by(h.Intermediate, delta)}, "2.5.29.27"},
		{lists{clean, by(&renamed, delta)}, "2.5.29.27"},
		{lists{clean, Must(x509.ParseRevocationList(forged))}, "signature"},
		{lists{other}, "is required"},
	} {
		opts := h.options()
		opts.CRLs = append(c.crls, listBy(&h.Root))
		if _, err := Verify(h.Server.Leaf, opts); c.want != "" {
			wantError(t, err, c.want)
		} else if err != nil {
			t.Error(err)
		}
	}
}

// The peer picks the intermediate, and may pick one that cannot have signed the list.
func TestOtherCertificateOfCADoesNotHideItsList(t *testing.T) {
	h := hierarchy(falcon.Falcon512())
	template := *h.Intermediate.Leaf
	template.SubjectKeyId, template.KeyUsage = []byte{1}, x509.KeyUsageCertSign
	opts := h.options()
	opts.Intermediates[0] = Must(set.CreateCertificate(&template, h.Root.Leaf, template.PublicKey, signerOf(&h.Root)))
	opts.CRLs = []*x509.RevocationList{
		Must(set.CreateCRL(crlTemplate(), h.Root.Leaf, signerOf(&h.Root))),
		Must(set.CreateCRL(crlTemplate(h.Server.Leaf), h.Intermediate.Leaf, signerOf(h.Intermediate))),
	}
	wantError(t, second(Verify(h.Server.Leaf, opts)), "revocation list", "key usage")
}

func TestOpenSSLRequestsAndCRLs(t *testing.T) {
	for _, folder := range []string{"falcon512/", "falcon1024/", "p256_falcon512/"} {
		server := certsIn(folder + "server-chain.pem")
		if request := Must(open(folder + "server.csr").Request()); !set.sameKey(request.PublicKey, server[0].PublicKey) {
			t.Errorf("%s: the request has another key", folder)
		}
		opts := VerifyOptions{Roots: Must(LoadPool(fixture(folder + "root.pem"))), Intermediates: server[1:], CRLs: Must(open(folder + "intermediate.crl").CRLs()), PartialCRLs: true}
		Must(Verify(server[0], opts))
		wantError(t, second(Verify(certsIn(folder + "revoked.pem")[0], opts)), "was revoked")
	}
}

func TestParseNames(t *testing.T) {
	r := Must(ParseNames("Example.com.", "*.a_b.example", "[::1]", "10.0.0.1", "ops+tls@example.com", "spiffe://example.com/job"))
	if !slices.Equal(r.DNSNames, []string{"example.com", "*.a_b.example"}) || len(r.IPAddresses) != 2 || len(r.EmailAddresses) != 1 || len(r.URIs) != 1 {
		t.Errorf("got %v %v %v %v", r.DNSNames, r.IPAddresses, r.EmailAddresses, r.URIs)
	}
	for _, name := range []string{"", "*", "a..b", "a b", "-a", "a.*.b", "example.com:443", "[::1]:443", "fe80::1%eth0", "bücher.example", "@a", "10.0.0.256"} {
		wantError(t, second(ParseNames(name)), "is not a DNS name")
	}
}

func TestWith(t *testing.T) {
	own := &counting{X509Scheme: falcon.Falcon512()}
	schemes := With(sig.ECDSAP384(), own).Schemes()
	classical := slices.IndexFunc(schemes, func(s sig.Scheme) bool { return !s.PostQuantum() })
	if len(schemes) != len(set.Schemes()) || schemes[0] != own || schemes[classical] != sig.ECDSAP384() ||
		slices.ContainsFunc(schemes[classical:], sig.Scheme.PostQuantum) {
		t.Errorf("wrong order or repeats in %v", schemes)
	}
}
