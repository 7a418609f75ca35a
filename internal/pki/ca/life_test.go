package ca_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"math/big"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/slhdsa"
)

// signNew has ca sign a request for a new key.
func signNew(ca *tls.Certificate, name string, opts SignOptions) (*tls.Certificate, error) {
	key := Must(sig.Ed25519().GenerateKey())
	chain, err := Algorithms.SignRequest(Must(Algorithms.CreateRequest(&x509.CertificateRequest{Subject: pkix.Name{CommonName: name}}, key)), ca, opts)
	if err != nil {
		return nil, err
	}
	return new(format.NewPair(chain, key)), nil
}

func TestIntermediatesAndConstraints(t *testing.T) {
	h := Must(NewHierarchy(HierarchyOptions{Scheme: sig.Ed25519(), Name: "A", Permit: []string{"Example.com.", "10.0.0.0/8"}}))
	heir := Must(signNew(&h.Root, "heir", SignOptions{CA: true}))
	narrow := Must(signNew(&h.Root, "narrow", SignOptions{CA: true, Permit: []string{"eu.example.com"}, PathLength: 1}))
	addresses := Must(signNew(&h.Root, "addresses", SignOptions{CA: true, Permit: []string{"10.1.2.3"}}))
	for name, want := range map[string][3]bool{
		"example.com": {true}, "*.eu.example.com": {true, true}, "badexample.com": {}, "example.org": {},
		"10.1.2.3": {true, false, true}, "10.9.9.9": {true}, "192.168.0.1": {}, "::1": {},
		"a@example.com": {true}, "a@x.eu.example.com": {true, true}, "a@example.org": {},
		"spiffe://eu.example.com/a": {true, true}, "spiffe://example.org/a": {},
	} {
		for i, ca := range []*tls.Certificate{heir, narrow, addresses} {
			if _, err := signNew(ca, "leaf", SignOptions{Names: []string{name}, KeyUsages: format.TLSUsages[1:]}); (err == nil) != want[i] {
				t.Errorf("%s under %s: %v", name, format.SubjectOf(ca.Leaf), err)
			}
		}
	}
	Must(signNew(narrow, "third", SignOptions{CA: true}))
	WantError(t, ErrorOf(signNew(narrow, "third", SignOptions{CA: true, PathLength: 1})), "path length of 1")
	WantError(t, ErrorOf(signNew(heir, "third", SignOptions{CA: true})), "path length of 0")
	WantError(t, ErrorOf(signNew(&h.Root, "wide", SignOptions{CA: true, Permit: []string{"com"}})), "cannot permit")
	WantError(t, ErrorOf(signNew(&h.Root, "wide", SignOptions{CA: true, Permit: []string{"10.0.0.0/7"}})), "cannot permit")
	WantError(t, ErrorOf(signNew(&h.Root, "a  ROOT", SignOptions{CA: true})), "self-signed")
	WantError(t, ErrorOf(signNew(&h.Root, "", SignOptions{CA: true})), "no subject")
	WantError(t, ErrorOf(signNew(&h.Root, "", SignOptions{KeyUsages: format.TLSUsages[1:]})), "neither a subject")
	if cert := Must(signNew(&h.Root, "example.org", SignOptions{Names: []string{"10.0.0.1"}})).Leaf; cert.Subject.CommonName == "example.org" {
		t.Error("the request's common name has outlived its names")
	}
	misnamed := Must(ParseNames("10.0.0.1"))
	misnamed.Subject.CommonName = "example.org"
	WantError(t, ErrorOf(Algorithms.SignRequest(Must(Algorithms.CreateRequest(misnamed, SignerOf(heir))), &h.Root, SignOptions{})), "counts as a DNS name")
	WantError(t, ErrorOf(NewHierarchy(HierarchyOptions{Scheme: sig.Ed25519(), LeafScheme: slhdsa.Named("slhdsa_sha2_128f")})), "for CAs only")
}

func TestLeftOut(t *testing.T) {
	h := NewChains(sig.Ed25519())
	template := Must(ParseNames("a.test"))
	for _, e := range h.Root.Leaf.Extensions {
		if e.Critical {
			template.ExtraExtensions = append(template.ExtraExtensions, e)
		}
	}
	template.ExtraExtensions = append(template.ExtraExtensions, pkix.Extension{Id: []int{2, 999}, Value: Null})
	request := Must(Algorithms.CreateRequest(template, SignerOf(&h.Client)))
	want := []string{"key usage keyCertSign", "key usage cRLSign", "basic constraint CA:TRUE", "extension 2.999 (0500)"}
	if got := LeftOut(request, Must(Algorithms.SignRequest(request, h.Issuer(), SignOptions{}))[0]); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRenew(t *testing.T) {
	h := Must(NewHierarchy(HierarchyOptions{Intermediate: true, Permit: []string{"example.com"}, CRLURLs: []string{"http://ca.test/1.crl"}}))
	for old, ca := range map[*x509.Certificate]*tls.Certificate{h.Server.Leaf: h.Intermediate, h.Intermediate.Leaf: &h.Root, h.Root.Leaf: &h.Root} {
		renewed := Must(Algorithms.Renew(old, ca, RenewOptions{Validity: time.Hour}))[0]
		byID := func(a, b pkix.Extension) int { return slices.Compare(a.Id, b.Id) }
		if !format.SameCA(old, renewed) || old.SerialNumber.Cmp(renewed.SerialNumber) == 0 || time.Until(renewed.NotAfter) > time.Hour ||
			!reflect.DeepEqual(slices.SortedFunc(slices.Values(old.Extensions), byID), slices.SortedFunc(slices.Values(renewed.Extensions), byID)) {
			t.Errorf("%s was not renewed faithfully", format.SubjectOf(old))
		}
	}
	root := Must(Algorithms.Renew(h.Root.Leaf, &h.Root, RenewOptions{Validity: 2 * DefaultCAValidity}))[0]
	if _, err := Algorithms.Verify(h.Server.Leaf, certpath.VerifyOptions{Roots: PoolOf(root), Intermediates: []*x509.Certificate{h.Intermediate.Leaf}}); err != nil || !root.NotAfter.After(h.Root.Leaf.NotAfter) {
		t.Errorf("the renewed root ends %v, and gives %v", root.NotAfter, err)
	}

	template := LeafTemplate(Must(ParseNames("a.example.com")), root, 0, x509.ExtKeyUsageServerAuth)
	template.NotBefore, template.NotAfter = time.Now().Add(-100*time.Hour), time.Now().Add(-93*time.Hour)
	ended := Must(Algorithms.Issue(template, sig.Ed25519(), &h.Root)).Leaf
	if left := time.Until(Must(Algorithms.Renew(ended, &h.Root, RenewOptions{}))[0].NotAfter); left.Round(time.Hour) != 7*time.Hour {
		t.Errorf("another tool's certificate of seven hours was renewed for %v", left)
	}
	if err := ErrorOf(Algorithms.Renew(ended, h.Intermediate, RenewOptions{})); !errors.Is(err, ErrOtherIssuer) {
		t.Error(err)
	}
	WantError(t, ErrorOf(Algorithms.Renew(ended, &h.Root, RenewOptions{CRLs: Lists{ListBy(&h.Root, Naming(ended))}})), "was revoked")
	WantError(t, ErrorOf(Algorithms.Renew(ended, &h.Root, RenewOptions{CRLs: Lists{ListBy(h.Intermediate)}})), "no revocation list given")
}

func TestUpdateCRL(t *testing.T) {
	h := NewChains(sig.ECDSAP256())
	ca, own := h.Issuer(), pkix.Extension{Id: []int{2, 999}, Value: Null}
	last := ListBy(ca, Naming(h.Server.Leaf), func(crl *x509.RevocationList) {
		crl.Number, crl.ThisUpdate, crl.NextUpdate = big.NewInt(41), time.Now().Add(-50*time.Hour), time.Now().Add(-19*time.Hour)
		crl.ExtraExtensions, crl.RevokedCertificateEntries[0].ExtraExtensions = []pkix.Extension{own}, []pkix.Extension{own}
	})
	next := Must(Algorithms.UpdateCRL(last, ca, CRLUpdate{Revoke: []*x509.Certificate{h.Client.Leaf, h.Server.Leaf, h.Client.Leaf}, Reason: crl.Superseded}))
	entries := next.RevokedCertificateEntries
	if next.Number.Int64() != 42 || time.Until(next.NextUpdate).Round(time.Hour) != 30*time.Hour || asn.FindExtension(next.Extensions, own.Id) == nil ||
		len(entries) != 2 || !bytes.Equal(entries[0].Raw, last.RevokedCertificateEntries[0].Raw) || entries[1].ReasonCode != 4 {
		t.Errorf("list %v ends %v, and has %v", next.Number, next.NextUpdate, entries)
	}
	if !reflect.DeepEqual(next, ListIn(next.Raw)) {
		t.Error("the list is not what its bytes say")
	}
	edited := bytes.Replace(next.Raw, h.Client.Leaf.SerialNumber.Bytes()[1:], make([]byte, len(h.Client.Leaf.SerialNumber.Bytes())-1), 1)
	WantError(t, ErrorOf(Algorithms.UpdateCRL(ListIn(edited), ca, CRLUpdate{})), "cannot be continued")
	last.RevokedCertificateEntries = append(last.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: big.NewInt(7)})
	WantError(t, ErrorOf(Algorithms.UpdateCRL(last, ca, CRLUpdate{})), "by hand")
	WantError(t, ErrorOf(Algorithms.UpdateCRL(next, &h.Root, CRLUpdate{})), "and not of")
	WantError(t, ErrorOf(Algorithms.UpdateCRL(next, ca, CRLUpdate{Reason: 8})), "removeFromCRL")
	WantError(t, ErrorOf(Must(Algorithms.ParseFile("f", slices.Concat(next.Raw, ca.Leaf.Raw))).OnlyCRL()), "nothing else")
}

// OpenSSL uses the list that was issued last, and dates its own lists from the present.
func TestListsAreDatedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := NewChains(sig.Ed25519()).Issuer()
		last := ListBy(ca, func(crl *x509.RevocationList) {
			crl.ThisUpdate, crl.NextUpdate = time.Now(), time.Now().Add(10*time.Hour)
		})
		for range 20 {
			time.Sleep(5 * time.Minute)
			next := Must(Algorithms.UpdateCRL(last, ca, CRLUpdate{}))
			if !next.ThisUpdate.After(last.ThisUpdate) || crl.Check(Lists{next}, time.Time{}) != nil || next.NextUpdate.Sub(next.ThisUpdate) != 10*time.Hour {
				t.Fatalf("the list of %v is followed by one from %v to %v", last.ThisUpdate, next.ThisUpdate, next.NextUpdate)
			}
			last = next
		}
		if next := Must(Algorithms.UpdateCRL(ListBy(ca, Early), ca, CRLUpdate{})); crl.Check(Lists{next}, time.Time{}) != nil {
			t.Error("a list from a clock that was ahead holds back its successor")
		}
	})
}

func TestRevokingOutsideAListsScope(t *testing.T) {
	h := NewChains(sig.Ed25519())
	onlyLeaves := ListBy(&h.Root, LimitedTo(asn.Encode(asn1.Tag(1).ContextSpecific(), asn.Element{0xff})))
	Must(Algorithms.UpdateCRL(onlyLeaves, &h.Root, CRLUpdate{Revoke: []*x509.Certificate{Must(signNew(&h.Root, "a.test", SignOptions{})).Leaf}}))
	WantError(t, ErrorOf(Algorithms.UpdateCRL(onlyLeaves, &h.Root, CRLUpdate{Revoke: []*x509.Certificate{h.Intermediate.Leaf}})), "does not cover")
}

func TestIssuerInABundle(t *testing.T) {
	h, other := NewChains(sig.Ed25519()), NewChains(sig.Ed25519())
	bundle := format.EncodeCertificates(other.Root.Leaf.Raw, h.Root.Leaf.Raw, h.Intermediate.Leaf.Raw, other.Intermediate.Leaf.Raw)
	for ca, length := range map[*tls.Certificate]int{&h.Root: 1, h.Intermediate: 2} {
		issuer := Must(Algorithms.KeyPair(bundle, Must(Algorithms.EncodePrivateKey(SignerOf(ca), nil)), nil))
		if pair, err := signNew(&issuer, "a.test", SignOptions{}); err != nil || len(pair.Certificate) != length {
			t.Errorf("%s: the chain has strangers in it, or %v", format.SubjectOf(ca.Leaf), err)
		}
	}
}

// Whoever signs with an intermediate sees only its own constraints, so they must not promise more than the root's.
func TestIntermediateKeepsNarrowerKindsOfConstraint(t *testing.T) {
	template := CATemplate("root", time.Hour)
	template.PermittedEmailAddresses, template.PermittedURIDomains = []string{"mail.example.com", "example.org"}, []string{"example.org"}
	root := Must(Algorithms.Issue(template, sig.Ed25519(), nil))
	ca := Must(signNew(&root, "ca", SignOptions{CA: true, Permit: []string{"example.com"}}))
	for name, want := range map[string]bool{
		"example.com": true, "a@mail.example.com": true, "a@example.com": false, "a@example.org": false,
		"spiffe://example.com/a": false, "spiffe://example.org/a": false,
	} {
		if _, err := signNew(ca, "leaf", SignOptions{Names: []string{name}, KeyUsages: format.TLSUsages[1:]}); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
