package certpath_test

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"reflect"
	"slices"
	"testing"
	"time"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

func TestVerifyFixtures(t *testing.T) {
	for _, folder := range FixtureFolders() {
		t.Run(folder, func(t *testing.T) {
			certs, root := CertsIn(folder+"/server-chain.pem"), CertsIn(folder + "/root.pem")[0]
			good := certpath.VerifyOptions{Roots: Must(Algorithms.LoadPool(Fixture(folder + "/root.pem"))), Intermediates: certs[1:], DNSName: "localhost"}
			for range 2 { // the second time from the cache
				chains, err := Algorithms.Verify(certs[0], good)
				if err != nil || len(chains) != 1 || len(chains[0]) != 3 {
					t.Fatalf("got %d chains, %v", len(chains), err)
				}
				if chains[0][0] != certs[0] || chains[0][1] != certs[1] || !reflect.DeepEqual(chains[0][2], root) {
					t.Error("the chain is not made of the real certificates")
				}
			}
			plain := good
			plain.Intermediates = []*x509.Certificate{Must(x509.ParseCertificate(certs[1].Raw))}
			if _, err := Algorithms.Verify(Must(x509.ParseCertificate(certs[0].Raw)), plain); err != nil {
				t.Errorf("parsed by crypto/x509: %v", err)
			}
			if err := Algorithms.CheckSignature(root, root); err != nil {
				t.Error(err)
			}

			with := func(change func(*certpath.VerifyOptions)) error {
				opts := good
				change(&opts)
				return ErrorOf(Algorithms.Verify(certs[0], opts))
			}
			// The impostor has the root's name and key identifier.
			template := *root
			template.PublicKey, template.RawSubjectPublicKeyInfo = nil, nil
			impostor := Must(Algorithms.Issue(&template, Algorithms.SchemeOf(root.PublicKey), nil))
			for _, roots := range []*x509.CertPool{PoolOf(), PoolOf(impostor.Leaf)} {
				err := with(func(o *certpath.VerifyOptions) { o.Roots = roots })
				if e, ok := errors.AsType[x509.UnknownAuthorityError](err); !ok || e.Cert != certs[1] {
					t.Errorf("wrong root: %v", err)
				}
			}
			err := with(func(o *certpath.VerifyOptions) { o.DNSName = "example.com" })
			if e, ok := err.(x509.HostnameError); !ok || e.Certificate != certs[0] {
				t.Errorf("wrong name: %v", err)
			}
			err = with(func(o *certpath.VerifyOptions) { o.CurrentTime = certs[0].NotAfter.Add(time.Second) })
			if e, ok := err.(x509.CertificateInvalidError); !ok || e.Reason != x509.Expired || e.Cert != certs[0] {
				t.Errorf("expired: %v", err)
			}
		})
	}
}

func TestEveryChangedByteIsRefused(t *testing.T) {
	for _, folder := range []string{"falcon512", "falconpadded512", "p256_falcon512", "falcon-root-ecdsa-leaf", "mldsa65"} {
		certs := CertsIn(folder + "/server-chain.pem")
		roots := Must(Algorithms.LoadPool(Fixture(folder + "/root.pem")))
		Must(Algorithms.Verify(certs[0], certpath.VerifyOptions{Roots: roots, Intermediates: certs[1:]})) // fills the cache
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
				if changed[i], err = Algorithms.ParseCertificate(der); err == nil {
					_, err = Algorithms.Verify(changed[0], certpath.VerifyOptions{Roots: roots, Intermediates: changed[1:]})
				}
				if err == nil {
					t.Errorf("%s: certificate %d verifies with byte %d changed", folder, i, at)
				}
			}
		}
	}
}

func TestSignatureForms(t *testing.T) {
	ca := PairIn("falcon512/root")
	// reissue gives the intermediate a fresh signature under that algorithm identifier.
	reissue := func(algorithm asn.Element) (message asn.Element, signature []byte) {
		all, f := asn.CertFields(CertsIn("falcon512/intermediate.pem")[0].RawTBSCertificate)
		f[asn.CertAlgorithmField] = algorithm
		message = asn.Encode(asn1.SEQUENCE, all...)
		for len(signature) == 0 || len(signature) > 660 {
			signature = Must(falcon.Falcon512().Sign(SignerOf(ca), message))
		}
		return message, signature
	}
	oid := func(last byte) asn.Element {
		return asn.Encode(asn1.OBJECT_IDENTIFIER, asn.Element{0x2b, 0xce, 0x0f}, asn.Element{3, last})
	}
	padTo := func(size int) func([]byte) []asn.Element {
		return func(s []byte) []asn.Element {
			return []asn.Element{asn.BitString(append(s, make([]byte, max(0, size-len(s)))...))}
		}
	}
	for name, c := range map[string]struct {
		algorithm []asn.Element
		rest      func(signature []byte) []asn.Element
		valid     bool
	}{
		"plain":            {[]asn.Element{oid(11)}, padTo(0), true},
		"earlier OID":      {[]asn.Element{oid(6)}, padTo(0), true},
		"NULL":             {[]asn.Element{oid(11), Null}, padTo(0), true},
		"padded":           {[]asn.Element{oid(11)}, padTo(666), true},
		"padded too far":   {[]asn.Element{oid(11)}, padTo(667), false},
		"padded too short": {[]asn.Element{oid(11)}, padTo(665), false},
		"parameters":       {[]asn.Element{oid(11), oid(11)}, padTo(0), false},
		"another scheme":   {[]asn.Element{oid(16)}, padTo(666), false},
		"unassigned OID":   {[]asn.Element{oid(99)}, padTo(0), false},
		"extra field":      {[]asn.Element{oid(11)}, func(s []byte) []asn.Element { return []asn.Element{asn.BitString(s), Null} }, false},
		"unused bits": {[]asn.Element{oid(11)}, func(s []byte) []asn.Element {
			return []asn.Element{asn.Encode(asn1.BIT_STRING, asn.Element{1}, s, make([]byte, 666-len(s)))}
		}, false},
	} {
		algorithm := asn.Encode(asn1.SEQUENCE, c.algorithm...)
		message, signature := reissue(algorithm)
		cert, err := Algorithms.ParseCertificate(asn.Encode(asn1.SEQUENCE, append([]asn.Element{message, algorithm}, c.rest(signature)...)...))
		if err == nil {
			_, err = Algorithms.Verify(cert, certpath.VerifyOptions{Roots: PoolOf(ca.Leaf)})
		}
		if (err == nil) != c.valid {
			t.Errorf("%s: %v", name, err)
		}
		if name == "unassigned OID" {
			WantError(t, err, "1.3.9999.3.99")
		}
	}
}

// stockHandshake returns the errors of crypto/tls's two sides.
func stockHandshake(t *testing.T, client, server *tls.Config) (clientErr, serverErr error) {
	listener := Loopback(t)
	near := Must(net.Dial("tcp", listener.Addr().String()))
	defer near.Close()
	far := Must(listener.Accept())
	defer far.Close()
	done := make(chan error)
	go func() { done <- tls.Server(far, server).HandshakeContext(t.Context()) }()
	return tls.Client(near, client).HandshakeContext(t.Context()), <-done
}

func TestCryptoTLSAcceptsNothingUnderFalconRoot(t *testing.T) {
	root, classical := PairIn("falcon-root-ecdsa-leaf/root"), NewChains(sig.ECDSAP256())
	pool := PoolOf(root.Leaf)
	template := LeafTemplate(Must(ParseNames("localhost")), root.Leaf, 0, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	genuine := Must(Algorithms.Issue(template, sig.ECDSAP256(), root))

	forge := func(forger crypto.Signer) tls.Certificate {
		parent := *root.Leaf
		parent.PublicKey = nil
		der := Must(x509.CreateCertificate(rand.Reader, template, &parent, SignerOf(&genuine).Public(), forger))
		return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: genuine.PrivateKey}
	}
	forged := forge(Must(sig.RSAPSS256().GenerateKey()))
	envelope := Must(asn.SplitSigned(forged.Certificate[0]))
	replayed := tls.Certificate{PrivateKey: genuine.PrivateKey,
		Certificate: [][]byte{asn.Encode(asn1.SEQUENCE, envelope.Message, envelope.Algorithm, asn.BitString(certpath.StandInSignature()))}}

	for name, cert := range map[string]tls.Certificate{"genuine": genuine, "another key": forged, "replayed": replayed} {
		err, _ := stockHandshake(t, &tls.Config{RootCAs: pool, ServerName: "localhost"}, &tls.Config{Certificates: []tls.Certificate{cert}})
		WantError(t, err, "unknown authority")
		_, err = stockHandshake(t,
			&tls.Config{RootCAs: classical.Roots, ServerName: "localhost",
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }},
			&tls.Config{Certificates: []tls.Certificate{classical.Server}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert})
		WantError(t, err, "unknown authority")
		if _, err := Algorithms.Verify(Must(Algorithms.ParseCertificate(cert.Certificate[0])), certpath.VerifyOptions{Roots: pool}); (err == nil) != (name == "genuine") {
			t.Errorf("%s: %v", name, err)
		}
	}

	// A copy that gets past crypto/x509 is still caught from its Raw bytes.
	WantError(t, ErrorOf(Algorithms.Verify(certpath.WithStandInSignature(Must(Algorithms.ParseCertificate(forged.Certificate[0]))), certpath.VerifyOptions{Roots: pool})),
		"was not signed by the trusted")
}

func TestPlainRootNamesRemedy(t *testing.T) {
	certs := CertsIn("falcon512/server-chain.pem")
	fromPEM, fromParsed := x509.NewCertPool(), x509.NewCertPool()
	fromPEM.AppendCertsFromPEM(Read("falcon512/root.pem"))
	fromParsed.AddCert(CertsIn("falcon512/root.pem")[0])
	for _, pool := range []*x509.CertPool{fromPEM, fromParsed} {
		Succeed(Algorithms.AppendCertsFromPEM(pool, Read("falcon512/root.pem")))
		WantError(t, ErrorOf(Algorithms.Verify(certs[0], certpath.VerifyOptions{Roots: pool, Intermediates: certs[1:]})), "unknown authority", "pki.AppendCertsFromPEM")
	}
}

func TestPoolStaysEqualAndClones(t *testing.T) {
	h := NewChains(falcon.Falcon512())
	plain := x509.NewCertPool()
	plain.AddCert(h.Root.Leaf)
	if !h.Roots.Equal(plain) {
		t.Error("the stand-in changes what the pool is equal to")
	}
	opts := OptionsOf(h)
	opts.Roots = h.Roots.Clone()
	Must(Algorithms.Verify(h.Server.Leaf, opts))
}

func BenchmarkVerify(b *testing.B) {
	for _, scheme := range []sig.Scheme{sig.ECDSAP256(), falcon.Falcon512(), mldsa.MLDSA44()} {
		h := NewChains(scheme)
		opts := OptionsOf(h)
		b.Run(scheme.Name(), func(b *testing.B) {
			for b.Loop() {
				Must(Algorithms.Verify(h.Server.Leaf, opts))
			}
		})
		if !scheme.PostQuantum() {
			b.Run(scheme.Name()+"/x509", func(b *testing.B) {
				for b.Loop() {
					Must(h.Server.Leaf.Verify(x509.VerifyOptions{Roots: h.Roots, Intermediates: PoolOf(h.Intermediate.Leaf), DNSName: "localhost"}))
				}
			})
		}
	}
}

func TestWhatConstraintCallbacksSee(t *testing.T) {
	root := NewCA("root", sig.ECDSAP256(), nil)
	ca := NewCA("ca", falcon.Falcon512(), root)
	want := []*x509.Certificate{NewLeaf(falcon.Falcon512(), ca), ca.Leaf}
	var restored []*x509.Certificate
	var veto error
	opts := certpath.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: want[1:]}
	opts.Roots.AddCertWithConstraint(root.Leaf, func(chain []*x509.Certificate) error {
		for i, cert := range chain {
			if !bytes.Equal(cert.RawSubjectPublicKeyInfo, want[i].RawSubjectPublicKeyInfo) {
				t.Errorf("certificate %d has another RawSubjectPublicKeyInfo", i)
			}
			restored = append(restored, Must(Algorithms.ParseCertificate(cert.Raw)))
		}
		return veto
	})
	Must(Algorithms.Verify(want[0], opts))
	if !reflect.DeepEqual(restored, want) {
		t.Error("Raw does not give the true certificates")
	}
	veto = errors.New("vetoed")
	WantError(t, ErrorOf(Algorithms.Verify(want[0], opts)), "vetoed")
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
		template, names := CATemplate("root", time.Hour), Must(ParseNames(c.name))
		if len(names.URIs) > 0 {
			template.PermittedURIDomains = []string{c.constraint}
		} else {
			template.PermittedEmailAddresses = []string{c.constraint}
		}
		root := Must(Algorithms.Issue(template, sig.Ed25519(), nil))
		leaf := Must(Algorithms.Issue(LeafTemplate(names, root.Leaf, 0, x509.ExtKeyUsageServerAuth), sig.Ed25519(), &root))
		WantVerdict(t, ErrorOf(Algorithms.Verify(leaf.Leaf, certpath.VerifyOptions{Roots: PoolOf(root.Leaf)})), c.want)
	}
}
