package certpath_test

import (
	"crypto/x509"
	"slices"
	"testing"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

func TestTrustSettings(t *testing.T) {
	const email = "1.3.6.1.5.5.7.3.4"
	unrelated := Read("mldsa65/root.pem")
	for _, scheme := range []sig.Scheme{sig.Ed25519(), falcon.Falcon512(), mldsa.MLDSA44()} {
		h := NewChains(scheme)
		root, ca := h.Root.Leaf.Raw, h.Intermediate.Leaf.Raw
		trusted := func(der []byte, yes, no string) []byte {
			return AsPEM("TRUSTED CERTIFICATE", der, TrustSettings(yes, no))
		}
		for name, c := range map[string]struct {
			files          [][]byte
			server, client bool
		}{
			"no settings":           {[][]byte{AsPEM("TRUSTED CERTIFICATE", root)}, true, true},
			"only an alias":         {[][]byte{trusted(root, "", "")}, true, true},
			"for anything":          {[][]byte{trusted(root, format.OIDAnyUsage, email)}, true, true},
			"for servers":           {[][]byte{trusted(root, format.OIDServerAuth, "")}, true, false},
			"not for servers":       {[][]byte{trusted(root, "", format.OIDServerAuth)}, false, true},
			"in DER":                {[][]byte{slices.Concat(root, TrustSettings("", format.OIDServerAuth))}, false, true},
			"for email":             {[][]byte{trusted(root, email, "")}, false, false},
			"rejection wins":        {[][]byte{trusted(root, format.OIDServerAuth, format.OIDAnyUsage)}, false, false},
			"also in another file":  {[][]byte{format.EncodeCertificates(root), trusted(root, "", format.OIDAnyUsage)}, false, false},
			"rejected intermediate": {[][]byte{format.EncodeCertificates(root), trusted(ca, "", format.OIDAnyUsage)}, false, false},
			"limited intermediate":  {[][]byte{format.EncodeCertificates(root), trusted(ca, format.OIDClientAuth, "")}, false, true},
			"rejected leaf":         {[][]byte{format.EncodeCertificates(root), trusted(h.Server.Leaf.Raw, "", format.OIDAnyUsage)}, false, true},
		} {
			var names []string
			for _, content := range append(c.files, unrelated) {
				names = append(names, TempFile(t, "roots", content))
			}
			pool := Must(Algorithms.LoadPool(names...))
			for leaf, want := range map[*x509.Certificate]bool{h.Server.Leaf: c.server, h.Client.Leaf: c.client} {
				opts := certpath.VerifyOptions{Roots: pool, Intermediates: []*x509.Certificate{h.Intermediate.Leaf}, KeyUsages: leaf.ExtKeyUsage}
				if _, err := Algorithms.Verify(leaf, opts); !want {
					WantError(t, err, "trust settings")
				} else if err != nil {
					t.Errorf("%s: %v", name, err)
				}
				earlier := [][]*x509.Certificate{{leaf, h.Intermediate.Leaf, h.Root.Leaf}}
				for _, opts.Roots = range []*x509.CertPool{pool, pool.Clone()} {
					if _, err := Algorithms.Reverify(earlier, opts); (err == nil) != want {
						t.Errorf("%s: a chain that was verified earlier gives %v", name, err)
					}
				}
				if scheme != sig.Ed25519() {
					continue
				}
				_, err := leaf.Verify(x509.VerifyOptions{Roots: pool.Clone(), Intermediates: PoolOf(h.Intermediate.Leaf), KeyUsages: leaf.ExtKeyUsage})
				if (err == nil) != want {
					t.Errorf("%s: crypto/x509 gives %v with a clone of the pool", name, err)
				}
			}
		}
		forClients := Must(Algorithms.LoadPool(TempFile(t, "roots", trusted(root, format.OIDClientAuth, ""))))
		WantError(t, ErrorOf(Algorithms.Verify(h.Root.Leaf, certpath.VerifyOptions{Roots: forClients})), "trust settings")
		WantError(t, Algorithms.AppendCertsFromPEM(x509.NewCertPool(), trusted(root, email, "")), "no root that is trusted for TLS")
		WantError(t, Algorithms.AppendCertsFromPEM(x509.NewCertPool(), AsPEM("TRUSTED CERTIFICATE", root, asn.Encode(asn1.SEQUENCE, asn.Encode(asn.Field0, Null)))), "damaged")
	}
}

func TestSettingsThatAPoolCannotCarry(t *testing.T) {
	h := NewChains(sig.Ed25519())
	plain := format.EncodeCertificates(h.Root.Leaf.Raw)
	rejected := func(cert *x509.Certificate, oid string) []byte {
		return AsPEM("TRUSTED CERTIFICATE", cert.Raw, TrustSettings("", oid))
	}
	asLeaf := func(cert *x509.Certificate, pool *x509.CertPool, usage x509.ExtKeyUsage) error {
		return ErrorOf(cert.Verify(x509.VerifyOptions{Roots: pool.Clone(), KeyUsages: []x509.ExtKeyUsage{usage}}))
	}
	pool := PoolOf(h.Root.Leaf)
	WantError(t, Algorithms.AppendCertsFromPEM(pool, rejected(h.Intermediate.Leaf, format.OIDServerAuth)), "already has")

	// Roots that come later are held to the earlier settings.
	pool = Must(Algorithms.LoadPool(TempFile(t, "roots", slices.Concat(rejected(h.Intermediate.Leaf, format.OIDAnyUsage), Read("mldsa65/root.pem")))))
	certpath.AddCert(pool, h.Root.Leaf)
	certpath.AddCert(pool, h.Intermediate.Leaf)
	WantError(t, ErrorOf(h.Server.Leaf.Verify(x509.VerifyOptions{Roots: pool.Clone(), Intermediates: PoolOf(h.Intermediate.Leaf)})), "trust settings")

	pool = Must(Algorithms.LoadPool(TempFile(t, "roots", rejected(h.Root.Leaf, format.OIDClientAuth))))
	if asLeaf(h.Root.Leaf, pool, x509.ExtKeyUsageClientAuth) == nil {
		t.Error("a root that is rejected for clients passes as a client's own certificate")
	}
	if paths := Must(Algorithms.Verify(h.Intermediate.Leaf, certpath.VerifyOptions{Roots: pool})); !paths[0][1].Equal(h.Root.Leaf) {
		t.Error("the root has other bytes in a path")
	}

	self := Must(Algorithms.Issue(LeafTemplate(Must(ParseNames("self.test")), h.Root.Leaf, 0, format.TLSUsages...), sig.Ed25519(), nil)).Leaf
	name := TempFile(t, "roots", slices.Concat(plain, rejected(self, format.OIDServerAuth)))
	WantError(t, ErrorOf(Algorithms.LoadPool(name)), "self.test", "pki.TrustFiles")
	for _, usage := range format.TLSUsages {
		pool := Must(Algorithms.ReadTrust(certpath.TrustFiles{Roots: []string{name}, Purpose: usage})).Pool
		if err := asLeaf(self, pool, usage); (err == nil) != (usage == x509.ExtKeyUsageClientAuth) {
			t.Errorf("for %v: %v", usage, err)
		}
	}
}

func TestRootsOf(t *testing.T) {
	a, b := NewCA("a", falcon.Falcon512(), nil).Leaf, NewCA("b", sig.Ed25519(), nil).Leaf
	pool := PoolOf(a, b, a)
	if roots, complete := certpath.RootsOf(pool); len(roots) != 2 || !certpath.HasStandInKey(roots[0]) || roots[1] != b || !complete {
		t.Errorf("got %d roots, and complete is %v", len(roots), complete)
	}
	mixed := x509.NewCertPool()
	mixed.AddCert(b)
	certpath.AddCert(mixed, b)
	for i, other := range []*x509.CertPool{nil, pool.Clone(), mixed} {
		if _, complete := certpath.RootsOf(other); complete {
			t.Errorf("pool %d counts as complete", i)
		}
	}
}

func TestOddRootsAreSkipped(t *testing.T) {
	unknown := WithOID(DERIn("falcon512/root.pem"), 99)
	bundle := slices.Concat(FromOpenSSL("brainpool.pem"), Read("mldsa65/root.pem"), FromOpenSSL("negative.pem"), format.EncodeCertificates(unknown))
	var warnings []error
	files := certpath.TrustFiles{Roots: []string{TempFile(t, "bundle.pem", bundle)}, Warn: func(err error) { warnings = append(warnings, err) }}
	trust := Must(Algorithms.ReadTrust(files))
	if len(warnings) != 3 || !trust.Pool.Equal(PoolOf(CertsIn("mldsa65/root.pem")...)) {
		t.Fatalf("the warnings are %v", warnings)
	}
	WantError(t, warnings[0], "bundle.pem", "CN=brainpool", "curve")
	chain := CertsIn("falcon512/server-chain.pem")
	WantError(t, ErrorOf(Algorithms.Verify(chain[0], certpath.VerifyOptions{Roots: trust.Pool, Intermediates: chain[1:]})), "bundle.pem", format.IssuerOf(chain[1]), "skipped", "1.3.9999.3.99")

	unknown[5]++ // the length of its signed part
	files.Roots[0] = TempFile(t, "bundle.pem", slices.Concat(bundle, format.EncodeCertificates(unknown)))
	WantError(t, ErrorOf(Algorithms.ReadTrust(files)), "certificate 5")
}

func TestEntriesDescribeWhatIsUnusable(t *testing.T) {
	entries := Must(Must(Algorithms.ParseFile("odd", slices.Concat(FromOpenSSL("negative.pem"), FromOpenSSL("brainpool.pem")))).Entries())
	// OpenSSL prints the same with -nameopt RFC2253,-esc_msb, apart from the order within a group.
	const want = `emailAddress=ops@example.test,CN=negative,O=Acme\, Inc.,OU=Web+L=Zürich,OU=Servers,DC=example,DC=test`
	if cert := entries[0].Cert; format.Name(cert.RawSubject) != want || cert.SerialNumber.Int64() != -77 || !cert.IsCA || entries[0].Unusable == nil {
		t.Errorf("got %s with serial %v", format.Name(cert.RawSubject), cert.SerialNumber)
	}
	if key, signature := format.AlgorithmOIDs(entries[1].Cert); key != "1.2.840.10045.2.1 with 1.3.36.3.3.2.8.1.1.7" || signature != "1.2.840.10045.4.3.2" {
		t.Errorf("got %s and %s", key, signature)
	}
}
