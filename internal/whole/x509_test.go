package whole_test

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

// TestX509 uses nothing of ours but the keys, and lets pki check what comes out.
func TestX509(t *testing.T) {
	needAll(t)
	for _, scheme := range pki.Builtin().AllSchemes() {
		if _, ours := scheme.(sig.X509Scheme); ours && !testpki.Slow(scheme) {
			t.Run(scheme.Name(), func(t *testing.T) {
				t.Parallel()
				testX509(t, scheme)
			})
		}
	}
}

func testX509(t *testing.T, scheme sig.Scheme) {
	keyDER := must(x509.MarshalPKCS8PrivateKey(must(scheme.GenerateKey())))
	must(pki.Builtin().ParsePKCS8PrivateKey(keyDER))
	key := must(x509.ParsePKCS8PrivateKey(keyDER)).(crypto.Signer)
	public := must(x509.ParsePKIXPublicKey(must(x509.MarshalPKIXPublicKey(key.Public()))))
	equal(t, "accepted", scheme.Accepts(public), true)

	request := must(x509.ParseCertificateRequest(must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{"a"}}, key))))
	equal(t, "the request's error", request.CheckSignature(), nil)
	must(pki.Builtin().ParseRequest(request.Raw))

	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "root"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	root = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, root, root, public, key))))
	leaf := &x509.Certificate{DNSNames: request.DNSNames, NotBefore: from, NotAfter: until}
	leaf = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, leaf, root, request.PublicKey, key))))
	options := x509.VerifyOptions{DNSName: "a", Roots: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM(pki.EncodeCertificates(root.Raw))
	must(leaf.Verify(options))
	equal(t, "pki's error", pki.Builtin().CheckSignature(leaf, root), nil)

	damaged := *leaf
	damaged.RawTBSCertificate = append(slices.Clone(leaf.RawTBSCertificate), 0)
	if _, err := damaged.Verify(options); err == nil {
		t.Error("a changed certificate passes")
	}
	if err := ecdsaPKI().Root.Leaf.CheckSignature(leaf.SignatureAlgorithm, leaf.RawTBSCertificate, leaf.Signature); err == nil {
		t.Error("the signature passes under a key of another kind")
	}
	_, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{SignatureAlgorithm: x509.ECDSAWithSHA256}, root, public, key)
	equal(t, "signs with another algorithm", err == nil, false)

	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: from, NextUpdate: until}
	list.RevokedCertificateEntries = []x509.RevocationListEntry{{SerialNumber: leaf.SerialNumber, RevocationTime: from}}
	list = must(x509.ParseRevocationList(must(x509.CreateRevocationList(rand.Reader, list, root, key))))
	equal(t, "the list's error", list.CheckSignatureFrom(root), nil)
	_, err = pki.Verify(leaf, pki.VerifyOptions{Roots: options.Roots, CRLs: []*x509.RevocationList{list}})
	wantError(t, err, "revoked")

	keyPEM := func(der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}) }
	pair := must(tls.X509KeyPair(pki.EncodeCertificates(leaf.Raw), keyPEM(keyDER)))
	if sig.CAOnly(scheme) {
		return
	}
	hello := &tls.ClientHelloInfo{SupportedVersions: []uint16{tls.VersionTLS13}, SignatureSchemes: []tls.SignatureScheme{scheme.CodePoint()}}
	equal(t, "SupportsCertificate", hello.SupportsCertificate(&pair), nil)
	hello.SignatureSchemes = []tls.SignatureScheme{tls.Ed25519}
	equal(t, "suits another scheme", hello.SupportsCertificate(&pair) == nil, false)
	_, err = tls.X509KeyPair(pki.EncodeCertificates(leaf.Raw), keyPEM(must(x509.MarshalPKCS8PrivateKey(must(scheme.GenerateKey())))))
	wantError(t, err, "match")
}
