package certpath

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"net"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/cryptobyte/asn1"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

func TestVerifyFixtures(t *testing.T) {
	for _, folder := range fixtureFolders() {
		t.Run(folder, func(t *testing.T) {
			certs, root := certsIn(folder+"/server-chain.pem"), certsIn(folder + "/root.pem")[0]
			good := VerifyOptions{Roots: Must(LoadPool(fixture(folder + "/root.pem"))), Intermediates: certs[1:], DNSName: "localhost"}
			for range 2 { // the second time from the cache
				chains, err := Verify(certs[0], good)
				if err != nil || len(chains) != 1 || len(chains[0]) != 3 {
					t.Fatalf("got %d chains, %v", len(chains), err)
				}
				if chains[0][0] != certs[0] || chains[0][1] != certs[1] || !reflect.DeepEqual(chains[0][2], root) {
					t.Error("the chain is not made of the real certificates")
				}
			}
			plain := good
			plain.Intermediates = []*x509.Certificate{Must(x509.ParseCertificate(certs[1].Raw))}
			if _, err := Verify(Must(x509.ParseCertificate(certs[0].Raw)), plain); err != nil {
				t.Errorf("parsed by crypto/x509: %v", err)
			}
			if err := set.CheckSignature(root, root); err != nil {
				t.Error(err)
			}

			with := func(change func(*VerifyOptions)) error {
				opts := good
				change(&opts)
				return second(Verify(certs[0], opts))
			}
			// The impostor has the root's name and key identifier.
			template := *root
			template.PublicKey, template.RawSubjectPublicKeyInfo = nil, nil
			impostor := Must(set.Issue(&template, set.SchemeOf(root.PublicKey), nil))
			for _, roots := range []*x509.CertPool{poolOf(), poolOf(impostor.Leaf)} {
				err := with(func(o *VerifyOptions) { o.Roots = roots })
				if e, ok := errors.AsType[x509.UnknownAuthorityError](err); !ok || e.Cert != certs[1] {
					t.Errorf("wrong root: %v", err)
				}
			}
			err := with(func(o *VerifyOptions) { o.DNSName = "example.com" })
			if e, ok := err.(x509.HostnameError); !ok || e.Certificate != certs[0] {
				t.Errorf("wrong name: %v", err)
			}
			err = with(func(o *VerifyOptions) { o.CurrentTime = certs[0].NotAfter.Add(time.Second) })
			if e, ok := err.(x509.CertificateInvalidError); !ok || e.Reason != x509.Expired || e.Cert != certs[0] {
				t.Errorf("expired: %v", err)
			}
		})
	}
}

func TestEveryChangedByteIsRefused(t *testing.T) {
	for _, folder := range []string{"falcon512", "falconpadded512", "p256_falcon512", "falcon-root-ecdsa-leaf", "mldsa65"} {
		certs := certsIn(folder + "/server-chain.pem")
		roots := Must(LoadPool(fixture(folder + "/root.pem")))
		Must(Verify(certs[0], VerifyOptions{Roots: roots, Intermediates: certs[1:]})) // fills the cache
		step := 1
		if testing.Short() {
			step = 211
		} else if folder != "falcon512" {
			step = 13
		}
		for i, cert := range certs {
			for at := 0; at < len(cert.Raw); at += step {
				der := bytes.Clone(cert.Raw)
				der[at] ^= 1 << (at % 8)
				changed := slices.Clone(certs)
				var err error
				if changed[i], err = ParseCertificate(der); err == nil {
					_, err = Verify(changed[0], VerifyOptions{Roots: roots, Intermediates: changed[1:]})
				}
				if err == nil {
					t.Errorf("%s: certificate %d verifies with byte %d changed", folder, i, at)
				}
			}
		}
	}
}

func TestSignatureForms(t *testing.T) {
	ca := pairIn("falcon512/root")
	// reissue gives the intermediate a fresh signature under that algorithm identifier.
	reissue := func(algorithm element) (message element, signature []byte) {
		all, f := certFields(certsIn("falcon512/intermediate.pem")[0].RawTBSCertificate)
		f[certAlgorithmField] = algorithm
		message = encode(asn1.SEQUENCE, all...)
		for len(signature) == 0 || len(signature) > 660 {
			signature = Must(falcon.Falcon512().Sign(signerOf(ca), message))
		}
		return message, signature
	}
	oid := func(last byte) element { return encode(asn1.OBJECT_IDENTIFIER, oqsArc, element{3, last}) }
	padTo := func(size int) func([]byte) []element {
		return func(s []byte) []element { return []element{bitString(append(s, make([]byte, max(0, size-len(s)))...))} }
	}
	for name, c := range map[string]struct {
		algorithm []element
		rest      func(signature []byte) []element
		valid     bool
	}{
		"plain":            {[]element{oid(11)}, padTo(0), true},
		"earlier OID":      {[]element{oid(6)}, padTo(0), true},
		"NULL":             {[]element{oid(11), derNull}, padTo(0), true},
		"padded":           {[]element{oid(11)}, padTo(666), true},
		"padded too far":   {[]element{oid(11)}, padTo(667), false},
		"padded too short": {[]element{oid(11)}, padTo(665), false},
		"parameters":       {[]element{oid(11), oid(11)}, padTo(0), false},
		"another scheme":   {[]element{oid(16)}, padTo(666), false},
		"unassigned OID":   {[]element{oid(99)}, padTo(0), false},
		"extra field":      {[]element{oid(11)}, func(s []byte) []element { return []element{bitString(s), derNull} }, false},
		"unused bits": {[]element{oid(11)}, func(s []byte) []element {
			return []element{encode(asn1.BIT_STRING, element{1}, s, make([]byte, 666-len(s)))}
		}, false},
	} {
		algorithm := encode(asn1.SEQUENCE, c.algorithm...)
		message, signature := reissue(algorithm)
		cert, err := ParseCertificate(encode(asn1.SEQUENCE, append([]element{message, algorithm}, c.rest(signature)...)...))
		if err == nil {
			_, err = Verify(cert, VerifyOptions{Roots: poolOf(ca.Leaf)})
		}
		if (err == nil) != c.valid {
			t.Errorf("%s: %v", name, err)
		}
		if name == "unassigned OID" {
			wantError(t, err, "1.3.9999.3.99")
		}
	}
}

// stockHandshake returns the errors of crypto/tls's two sides.
func stockHandshake(t *testing.T, client, server *tls.Config) (clientErr, serverErr error) {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near := Must(net.Dial("tcp", listener.Addr().String()))
	defer near.Close()
	far := Must(listener.Accept())
	defer far.Close()
	done := make(chan error)
	go func() { done <- tls.Server(far, server).HandshakeContext(t.Context()) }()
	return tls.Client(near, client).HandshakeContext(t.Context()), <-done
}

func TestCryptoTLSAcceptsNothingUnderFalconRoot(t *testing.T) {
	root, classical := pairIn("falcon-root-ecdsa-leaf/root"), hierarchy(sig.ECDSAP256())
	pool := poolOf(root.Leaf)
	template := leafTemplate(Must(ParseNames("localhost")), root.Leaf, 0, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	genuine := Must(set.Issue(template, sig.ECDSAP256(), root))

	forge := func(forger crypto.Signer) tls.Certificate {
		parent := *root.Leaf
		parent.PublicKey = nil
		der := Must(x509.CreateCertificate(rand.Reader, template, &parent, signerOf(&genuine).Public(), forger))
		return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: genuine.PrivateKey}
	}
	forged := forge(Must(sig.RSAPSS256().GenerateKey()))
	envelope := Must(splitSigned(forged.Certificate[0]))
	replayed := tls.Certificate{PrivateKey: genuine.PrivateKey,
		Certificate: [][]byte{encode(asn1.SEQUENCE, envelope.message, envelope.algorithm, bitString(standInSignature()))}}

	for name, cert := range map[string]tls.Certificate{"genuine": genuine, "another key": forged, "replayed": replayed} {
		err, _ := stockHandshake(t, &tls.Config{RootCAs: pool, ServerName: "localhost"}, &tls.Config{Certificates: []tls.Certificate{cert}})
		wantError(t, err, "unknown authority")
		_, err = stockHandshake(t,
			&tls.Config{RootCAs: classical.Roots, ServerName: "localhost",
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }},
			&tls.Config{Certificates: []tls.Certificate{classical.Server}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert})
		wantError(t, err, "unknown authority")
		if _, err := Verify(Must(ParseCertificate(cert.Certificate[0])), VerifyOptions{Roots: pool}); (err == nil) != (name == "genuine") {
			t.Errorf("%s: %v", name, err)
		}
	}

	// A copy that gets past crypto/x509 is still caught from its Raw bytes.
	wantError(t, second(Verify(withStandInSignature(Must(ParseCertificate(forged.Certificate[0]))), VerifyOptions{Roots: pool})),
		"was not signed by the trusted")
}

func TestPlainRootNamesRemedy(t *testing.T) {
	certs := certsIn("falcon512/server-chain.pem")
	fromPEM, fromParsed := x509.NewCertPool(), x509.NewCertPool()
	fromPEM.AppendCertsFromPEM(read("falcon512/root.pem"))
	fromParsed.AddCert(certsIn("falcon512/root.pem")[0])
	for _, pool := range []*x509.CertPool{fromPEM, fromParsed} {
		if err := AppendCertsFromPEM(pool, read("falcon512/root.pem")); err != nil {
			t.Fatal(err)
		}
		wantError(t, second(Verify(certs[0], VerifyOptions{Roots: pool, Intermediates: certs[1:]})), "unknown authority", "pki.AppendCertsFromPEM")
	}
}

func TestPoolAndTrusts(t *testing.T) {
	h := hierarchy(falcon.Falcon512())
	plain := x509.NewCertPool()
	plain.AddCert(h.Root.Leaf)
	if !h.Roots.Equal(plain) {
		t.Error("the stand-in changes what the pool is equal to")
	}
	opts := h.options()
	opts.Roots = h.Roots.Clone()
	Must(Verify(h.Server.Leaf, opts))

	root, classical := Must(x509.ParseCertificate(h.Root.Leaf.Raw)), hierarchy(sig.Ed25519())
	if !set.Trusts(h.Roots, root, time.Time{}) || !set.Trusts(classical.Roots, classical.Root.Leaf, time.Now()) {
		t.Error("a root in the pool is not trusted")
	}
	if set.Trusts(classical.Roots, root, time.Time{}) || set.Trusts(h.Roots, root, root.NotAfter.Add(time.Hour)) ||
		set.Trusts(classical.Roots, classical.Intermediate.Leaf, time.Time{}) || set.Trusts(nil, root, time.Time{}) {
		t.Error("trusts a root that is absent or expired")
	}
}

func TestConcurrentVerifyAndBoundedCache(t *testing.T) {
	s, h := With(), hierarchy(falcon.Falcon512())
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range maxCacheEntries/4 + 2 {
				ca := Must(s.CreateCertificate(h.Intermediate.Leaf, h.Root.Leaf, h.Intermediate.Leaf.PublicKey, signerOf(&h.Root)))
				if _, err := s.Verify(h.Server.Leaf, VerifyOptions{Roots: h.Roots, Intermediates: []*x509.Certificate{ca}}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if n := len(s.cache.links); n == 0 || n > maxCacheEntries {
		t.Errorf("the cache has %d links", n)
	}
}

func TestRSALimit(t *testing.T) {
	h := hierarchy(sig.Ed25519())
	for bits, allowed := range map[int]bool{8192: true, 8193: false} {
		key := &rsa.PublicKey{N: new(big.Int).SetBit(big.NewInt(1), bits-1, 1), E: 65537}
		der := Must(x509.CreateCertificate(rand.Reader, h.Server.Leaf, h.Root.Leaf, key, signerOf(&h.Root)))
		plain := Must(x509.ParseCertificate(der))
		opts := h.options()
		opts.Intermediates = append(opts.Intermediates, plain)
		for _, err := range []error{second(ParseCertificate(der)), second(Verify(plain, opts)), second(Verify(h.Server.Leaf, opts))} {
			if !allowed {
				wantError(t, err, "8193", "8192")
			} else if err != nil {
				t.Error(err)
			}
		}
	}
	huge := encode(asn1.INTEGER, bytes.Repeat([]byte{0x7f}, 2000))
	wantError(t, second(set.parseKeyBlock(block{der: encode(asn1.SEQUENCE, element{2, 1, 0}, huge, huge)}, nil)), "15999", "8192")
}

func BenchmarkVerify(b *testing.B) {
	for _, scheme := range []sig.Scheme{sig.ECDSAP256(), falcon.Falcon512(), mldsa.MLDSA44()} {
		h := hierarchy(scheme)
		opts := h.options()
		b.Run(scheme.Name(), func(b *testing.B) {
			for b.Loop() {
				Must(Verify(h.Server.Leaf, opts))
			}
		})
		if !scheme.PostQuantum() {
			b.Run(scheme.Name()+"/x509", func(b *testing.B) {
				for b.Loop() {
					Must(h.Server.Leaf.Verify(x509.VerifyOptions{Roots: h.Roots, Intermediates: poolOf(h.Intermediate.Leaf), DNSName: "localhost"}))
				}
			})
		}
	}
}

func TestWhatConstraintCallbacksSee(t *testing.T) {
	root := newCA("root", sig.ECDSAP256(), nil)
	ca := newCA("ca", falcon.Falcon512(), root)
	want := []*x509.Certificate{newLeaf(falcon.Falcon512(), ca), ca.Leaf}
	var restored []*x509.Certificate
	var veto error
	opts := VerifyOptions{Roots: x509.NewCertPool(), Intermediates: want[1:]}
	opts.Roots.AddCertWithConstraint(root.Leaf, func(chain []*x509.Certificate) error {
		for i, cert := range chain {
			if !bytes.Equal(cert.RawSubjectPublicKeyInfo, want[i].RawSubjectPublicKeyInfo) {
				t.Errorf("certificate %d has another RawSubjectPublicKeyInfo", i)
			}
			restored = append(restored, Must(ParseCertificate(cert.Raw)))
		}
		return veto
	})
	Must(Verify(want[0], opts))
	if !reflect.DeepEqual(restored, want) {
		t.Error("Raw does not give the true certificates")
	}
	veto = errors.New("vetoed")
	wantError(t, second(Verify(want[0], opts)), "vetoed")
}

func TestPermittedHosts(t *testing.T) {
	for _, c := range []struct{ constraint, name, want string }{
		{"example.com", "a@Example.com", ""},
		{"example.com", "a@mail.example.com", "not permitted"},
		{".example.com", "a@mail.example.com", ""},
		{"a@example.com", "a@example.com", ""},
		{"example.com", "spiffe://Example.com:443/a", ""},
		{"example.com", "spiffe://prod.example.com/a", "not permitted"},
		{".example.com", "spiffe://prod.example.com/a", ""},
	} {
		template, names := caTemplate("root", time.Hour), Must(ParseNames(c.name))
		if len(names.URIs) > 0 {
			template.PermittedURIDomains = []string{c.constraint}
		} else {
			template.PermittedEmailAddresses = []string{c.constraint}
		}
		root := Must(set.Issue(template, sig.Ed25519(), nil))
		leaf := Must(set.Issue(leafTemplate(names, root.Leaf, 0, x509.ExtKeyUsageServerAuth), sig.Ed25519(), &root))
		wantVerdict(t, second(Verify(leaf.Leaf, VerifyOptions{Roots: poolOf(root.Leaf)})), c.want)
	}
}
