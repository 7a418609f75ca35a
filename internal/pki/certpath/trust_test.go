package certpath

import (
	"crypto/x509"
	"slices"
	"testing"

	"golang.org/x/crypto/cryptobyte/asn1"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// trustSettings takes at most one OID for each list.
func trustSettings(trusted, rejected string) element {
	var lists []element
	if trusted != "" {
		lists = append(lists, encode(asn1.SEQUENCE, encodeOID(trusted)))
	}
	if rejected != "" {
		lists = append(lists, encode(field0, encodeOID(rejected)))
	}
	return encode(asn1.SEQUENCE, append(lists, encode(asn1.UTF8String, element("alias")))...)
}

func TestTrustSettings(t *testing.T) {
	const email = "1.3.6.1.5.5.7.3.4"
	unrelated := read("mldsa65/root.pem")
	for _, scheme := range []sig.Scheme{sig.Ed25519(), falcon.Falcon512(), mldsa.MLDSA44()} {
		h := hierarchy(scheme)
		root, ca := h.Root.Leaf.Raw, h.Intermediate.Leaf.Raw
		trusted := func(der []byte, yes, no string) []byte { return asPEM(labelTrusted, der, trustSettings(yes, no)) }
		for name, c := range map[string]struct {
			files          [][]byte
			server, client bool
		}{
			"no settings":           {[][]byte{asPEM(labelTrusted, root)}, true, true},
			"only an alias":         {[][]byte{trusted(root, "", "")}, true, true},
			"for anything":          {[][]byte{trusted(root, oidAnyUsage, email)}, true, true},
			"for servers":           {[][]byte{trusted(root, oidServerAuth, "")}, true, false},
			"not for servers":       {[][]byte{trusted(root, "", oidServerAuth)}, false, true},
			"in DER":                {[][]byte{slices.Concat(root, trustSettings("", oidServerAuth))}, false, true},
			"for email":             {[][]byte{trusted(root, email, "")}, false, false},
			"rejection wins":        {[][]byte{trusted(root, oidServerAuth, oidAnyUsage)}, false, false},
			"also in another file":  {[][]byte{EncodeCertificates(root), trusted(root, "", oidAnyUsage)}, false, false},
			"rejected intermediate": {[][]byte{EncodeCertificates(root), trusted(ca, "", oidAnyUsage)}, false, false},
			"limited intermediate":  {[][]byte{EncodeCertificates(root), trusted(ca, oidClientAuth, "")}, false, true},
			"rejected leaf":         {[][]byte{EncodeCertificates(root), trusted(h.Server.Leaf.Raw, "", oidAnyUsage)}, false, true},
		} {
			var names []string
			for _, content := range append(c.files, unrelated) {
				names = append(names, tempFile(t, "roots", content))
			}
			pool := Must(LoadPool(names...))
			for leaf, want := range map[*x509.Certificate]bool{h.Server.Leaf: c.server, h.Client.Leaf: c.client} {
				opts := VerifyOptions{Roots: pool, Intermediates: []*x509.Certificate{h.Intermediate.Leaf}, KeyUsages: leaf.ExtKeyUsage}
				if _, err := Verify(leaf, opts); !want {
					wantError(t, err, "trust settings")
				} else if err != nil {
					t.Errorf("%s: %v", name, err)
				}
				earlier := [][]*x509.Certificate{{leaf, h.Intermediate.Leaf, h.Root.Leaf}}
				for _, opts.Roots = range []*x509.CertPool{pool, pool.Clone()} {
					if _, err := set.Reverify(earlier, opts); (err == nil) != want {
						t.Errorf("%s: a chain that was verified earlier gives %v", name, err)
					}
				}
				if scheme != sig.Ed25519() {
					continue
				}
				_, err := leaf.Verify(x509.VerifyOptions{Roots: pool.Clone(), Intermediates: poolOf(h.Intermediate.Leaf), KeyUsages: leaf.ExtKeyUsage})
				if (err == nil) != want {
					t.Errorf("%s: crypto/x509 gives %v with a clone of the pool", name, err)
				}
			}
		}
		forClients := Must(LoadPool(tempFile(t, "roots", trusted(root, oidClientAuth, ""))))
		wantError(t, second(Verify(h.Root.Leaf, VerifyOptions{Roots: forClients})), "trust settings")
		wantError(t, AppendCertsFromPEM(x509.NewCertPool(), trusted(root, email, "")), "no root that is trusted for TLS")
		wantError(t, AppendCertsFromPEM(x509.NewCertPool(), asPEM(labelTrusted, root, encode(asn1.SEQUENCE, encode(field0, derNull)))), "damaged")
	}
}

func TestSettingsThatAPoolCannotCarry(t *testing.T) {
	h := hierarchy(sig.Ed25519())
	plain := EncodeCertificates(h.Root.Leaf.Raw)
	rejected := func(cert *x509.Certificate, oid string) []byte {
		return asPEM(labelTrusted, cert.Raw, trustSettings("", oid))
	}
	asLeaf := func(cert *x509.Certificate, pool *x509.CertPool, usage x509.ExtKeyUsage) error {
		return second(cert.Verify(x509.VerifyOptions{Roots: pool.Clone(), KeyUsages: []x509.ExtKeyUsage{usage}}))
	}
	pool := poolOf(h.Root.Leaf)
	wantError(t, AppendCertsFromPEM(pool, rejected(h.Intermediate.Leaf, oidServerAuth)), "already has")

	// Roots that come later are held to the earlier settings.
	pool = Must(LoadPool(tempFile(t, "roots", slices.Concat(rejected(h.Intermediate.Leaf, oidAnyUsage), read("mldsa65/root.pem")))))
	AddCert(pool, h.Root.Leaf)
	AddCert(pool, h.Intermediate.Leaf)
	wantError(t, second(h.Server.Leaf.Verify(x509.VerifyOptions{Roots: pool.Clone(), Intermediates: poolOf(h.Intermediate.Leaf)})), "trust settings")

	pool = Must(LoadPool(tempFile(t, "roots", rejected(h.Root.Leaf, oidClientAuth))))
	if asLeaf(h.Root.Leaf, pool, x509.ExtKeyUsageClientAuth) == nil {
		t.Error("a root that is rejected for clients passes as a client's own certificate")
	}
	if paths := Must(Verify(h.Intermediate.Leaf, VerifyOptions{Roots: pool})); !paths[0][1].Equal(h.Root.Leaf) {
		t.Error("the root has other bytes in a path")
	}

	self := Must(set.Issue(leafTemplate(Must(ParseNames("self.test")), h.Root.Leaf, 0, tlsUsages...), sig.Ed25519(), nil)).Leaf
	name := tempFile(t, "roots", slices.Concat(plain, rejected(self, oidServerAuth)))
	wantError(t, second(LoadPool(name)), "self.test", "Purpose")
	for _, usage := range tlsUsages {
		pool := Must(set.ReadTrust(TrustFiles{Roots: []string{name}, Purpose: usage})).Pool
		if err := asLeaf(self, pool, usage); (err == nil) != (usage == x509.ExtKeyUsageClientAuth) {
			t.Errorf("for %v: %v", usage, err)
		}
	}
}

func TestRootsOf(t *testing.T) {
	a, b := newCA("a", falcon.Falcon512(), nil).Leaf, newCA("b", sig.Ed25519(), nil).Leaf
	pool := poolOf(a, b, a)
	if roots, complete := RootsOf(pool); len(roots) != 2 || !hasStandInKey(roots[0]) || roots[1] != b || !complete {
		t.Errorf("got %d roots, and complete is %v", len(roots), complete)
	}
	mixed := x509.NewCertPool()
	mixed.AddCert(b)
	AddCert(mixed, b)
	for i, other := range []*x509.CertPool{nil, pool.Clone(), mixed} {
		if _, complete := RootsOf(other); complete {
			t.Errorf("pool %d counts as complete", i)
		}
	}
}

func TestOddRootsAreSkipped(t *testing.T) {
	unknown := withOID(derIn("falcon512/root.pem"), 99)
	bundle := slices.Concat(fromOpenSSL("brainpool.pem"), read("mldsa65/root.pem"), fromOpenSSL("negative.pem"), EncodeCertificates(unknown))
	var warnings []error
	files := TrustFiles{Roots: []string{tempFile(t, "bundle.pem", bundle)}, Warn: func(err error) { warnings = append(warnings, err) }}
	trust := Must(set.ReadTrust(files))
	if len(warnings) != 3 || !trust.Pool.Equal(poolOf(certsIn("mldsa65/root.pem")...)) {
		t.Fatalf("the warnings are %v", warnings)
	}
	wantError(t, warnings[0], "bundle.pem", "CN=brainpool", "curve")
	chain := certsIn("falcon512/server-chain.pem")
	wantError(t, second(Verify(chain[0], VerifyOptions{Roots: trust.Pool, Intermediates: chain[1:]})), "bundle.pem", issuerOf(chain[1]), "skipped", "1.3.9999.3.99")

	unknown[5]++ // the length of its signed part
	files.Roots[0] = tempFile(t, "bundle.pem", slices.Concat(bundle, EncodeCertificates(unknown)))
	wantError(t, second(set.ReadTrust(files)), "certificate 5")
}

func TestEntriesDescribeWhatIsUnusable(t *testing.T) {
	entries := Must(Must(set.ParseFile("odd", slices.Concat(fromOpenSSL("negative.pem"), fromOpenSSL("brainpool.pem")))).Entries())
	// OpenSSL prints the same with -nameopt RFC2253,-esc_msb, apart from the order within a group.
	const want = `emailAddress=ops@example.test,CN=negative,O=Acme\, Inc.,OU=Web+L=Zürich,OU=Servers,DC=example,DC=test`
	if cert := entries[0].Cert; FormatName(cert.RawSubject) != want || cert.SerialNumber.Int64() != -77 || !cert.IsCA || entries[0].Unusable == nil {
		t.Errorf("got %s with serial %v", FormatName(cert.RawSubject), cert.SerialNumber)
	}
	if key, signature := AlgorithmOIDs(entries[1].Cert); key != "1.2.840.10045.2.1 with 1.3.36.3.3.2.8.1.1.7" || signature != "1.2.840.10045.4.3.2" {
		t.Errorf("got %s and %s", key, signature)
	}
}
