package rebuilt_test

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

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/xmss"
)

// TestX509 uses nothing of ours but the keys, and lets pki check what comes out.
func TestX509(t *testing.T) {
	needAll(t)
	for _, scheme := range certpath.Builtin().AllSchemes() {
		if _, ours := scheme.(sig.X509Scheme); ours && !testpki.Slow(scheme) {
			t.Run(scheme.Name(), func(t *testing.T) {
				t.Parallel()
				testX509(t, scheme)
			})
		}
	}
}

func testX509(t *testing.T, scheme sig.Scheme) {
	keyDER := Must(x509.MarshalPKCS8PrivateKey(Must(scheme.GenerateKey())))
	Must(certpath.Builtin().ParsePKCS8PrivateKey(keyDER))
	key := Must(x509.ParsePKCS8PrivateKey(keyDER)).(crypto.Signer)
	public := Must(x509.ParsePKIXPublicKey(Must(x509.MarshalPKIXPublicKey(key.Public()))))
	WantEqual(t, "accepted", scheme.Accepts(public), true)

	request := Must(x509.ParseCertificateRequest(Must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{"a"}}, key))))
	WantEqual(t, "the request's error", request.CheckSignature(), nil)
	Must(certpath.Builtin().ParseRequest(request.Raw))

	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "root"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	root = Must(x509.ParseCertificate(Must(x509.CreateCertificate(rand.Reader, root, root, public, key))))
	leaf := &x509.Certificate{DNSNames: request.DNSNames, NotBefore: from, NotAfter: until}
	leaf = Must(x509.ParseCertificate(Must(x509.CreateCertificate(rand.Reader, leaf, root, request.PublicKey, key))))
	options := x509.VerifyOptions{DNSName: "a", Roots: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM(format.EncodeCertificates(root.Raw))
	Must(leaf.Verify(options))
	WantEqual(t, "pki's error", certpath.Builtin().CheckSignature(leaf, root), nil)

	damaged := *leaf
	damaged.RawTBSCertificate = append(slices.Clone(leaf.RawTBSCertificate), 0)
	if _, err := damaged.Verify(options); err == nil {
		t.Error("a changed certificate passes")
	}
	if err := ecdsaPKI().Root.Leaf.CheckSignature(leaf.SignatureAlgorithm, leaf.RawTBSCertificate, leaf.Signature); err == nil {
		t.Error("the signature passes under a key of another kind")
	}
	_, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{SignatureAlgorithm: x509.ECDSAWithSHA256}, root, public, key)
	WantEqual(t, "signs with another algorithm", err == nil, false)

	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: from, NextUpdate: until}
	list.RevokedCertificateEntries = []x509.RevocationListEntry{{SerialNumber: leaf.SerialNumber, RevocationTime: from}}
	list = Must(x509.ParseRevocationList(Must(x509.CreateRevocationList(rand.Reader, list, root, key))))
	WantEqual(t, "the list's error", list.CheckSignatureFrom(root), nil)
	_, err = certpath.Builtin().Verify(leaf, certpath.VerifyOptions{Roots: options.Roots, CRLs: []*x509.RevocationList{list}})
	WantError(t, err, "revoked")

	keyPEM := func(der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}) }
	pair := Must(tls.X509KeyPair(format.EncodeCertificates(leaf.Raw), keyPEM(keyDER)))
	if sig.CAOnly(scheme) {
		return
	}
	hello := &tls.ClientHelloInfo{SupportedVersions: []uint16{tls.VersionTLS13}, SignatureSchemes: []tls.SignatureScheme{scheme.CodePoint()}}
	WantEqual(t, "SupportsCertificate", hello.SupportsCertificate(&pair), nil)
	hello.SignatureSchemes = []tls.SignatureScheme{tls.Ed25519}
	WantEqual(t, "suits another scheme", hello.SupportsCertificate(&pair) == nil, false)
	_, err = tls.X509KeyPair(format.EncodeCertificates(leaf.Raw), keyPEM(Must(x509.MarshalPKCS8PrivateKey(Must(scheme.GenerateKey())))))
	WantError(t, err, "match")
}

// OpenSSL writes an ML-DSA key with both its seed and its expanded form, which Go 1.27 refuses.
func TestKeyPairsFromOpenSSL(t *testing.T) {
	needAll(t)
	const dir = "../../../testdata/pki/mldsa65/"
	for _, key := range []string{"server.key", "server.seed.key"} {
		_, err := tls.LoadX509KeyPair(dir+"server.pem", dir+key)
		WantEqual(t, "the error for "+key, err, nil)
	}
	_, err := tls.LoadX509KeyPair(dir+"server.pem", dir+"client.key")
	WantError(t, err, "match")
}

// Anybody can encode a signed object anew, and so change its hash. pki refuses the results.
func TestX509TakesOneEncoding(t *testing.T) {
	needAll(t)
	root := falconPKI().Root
	key := root.PrivateKey.(crypto.Signer)
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(time.Hour)}
	listDER := Must(x509.CreateRevocationList(rand.Reader, list, root.Leaf, key))
	requestDER := Must(x509.CreateCertificateRequest(rand.Reader, new(x509.CertificateRequest), key))
	for name, test := range map[string]struct {
		unusedBits uint
		trailer    []byte
	}{"unchanged": {}, "shifted signature": {unusedBits: 1}, "a fourth field": {trailer: []byte{5, 0}}} {
		_, certErr := x509.ParseCertificate(reencode(root.Leaf.Raw, test.unusedBits, test.trailer))
		_, listErr := x509.ParseRevocationList(reencode(listDER, test.unusedBits, test.trailer))
		_, requestErr := x509.ParseCertificateRequest(reencode(requestDER, test.unusedBits, test.trailer))
		want := name == "unchanged"
		WantEqual(t, name+" passes", [3]bool{certErr == nil, listErr == nil, requestErr == nil}, [3]bool{want, want, want})
	}
}

// reencode moves the signature up by some bits, of which Falcon's has two to spare, and appends trailer.
func reencode(der []byte, unusedBits uint, trailer []byte) []byte {
	var fields, message, algorithm cryptobyte.String
	var signature []byte
	(*cryptobyte.String)(&der).ReadASN1(&fields, asn1.SEQUENCE)
	fields.ReadASN1Element(&message, asn1.SEQUENCE)
	fields.ReadASN1Element(&algorithm, asn1.SEQUENCE)
	fields.ReadASN1BitStringAsBytes(&signature)
	shifted := new(big.Int).Lsh(new(big.Int).SetBytes(signature), unusedBits).Bytes()
	var b cryptobyte.Builder
	b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddBytes(slices.Concat(message, algorithm))
		b.AddASN1(asn1.BIT_STRING, func(b *cryptobyte.Builder) { b.AddBytes(append([]byte{byte(unusedBits)}, shifted...)) })
		b.AddBytes(trailer)
	})
	return b.BytesOrPanic()
}

// The sets of XMSS^MT share an OID, so only a key tells which of them it is.
func TestSetsThatShareAnOID(t *testing.T) {
	needAll(t)
	h := Must(ca.NewHierarchy(ca.HierarchyOptions{Scheme: xmss.Named("xmssmt_sha2_20_4_256")}))
	options := x509.VerifyOptions{DNSName: "localhost", Roots: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM(format.EncodeCertificates(h.Root.Leaf.Raw))
	leaf := Must(x509.ParseCertificate(h.Server.Leaf.Raw))
	Must(leaf.Verify(options))
	WantEqual(t, "the signature's algorithm", leaf.SignatureAlgorithm.String(), "xmssmt")
	_, err := x509.MarshalPKCS8PrivateKey(h.Root.PrivateKey)
	WantError(t, err, "cannot be exported")
}
