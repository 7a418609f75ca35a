package certpath_test

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"flag"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/ecdsafalcon"
	"github.com/hybridtls/hybridtls/sig/ed448"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

var hierarchies = flag.Int("hierarchies", 400, "number of random hierarchies to verify beside crypto/x509")

// A plan is a hierarchy without its keys, which it knows by number.
type plan struct {
	certs []plannedCert // the last is the leaf
	opts  x509.VerifyOptions
}

type plannedCert struct {
	template, parent *x509.Certificate
	key, signer      int
	root             bool
}

const planKeys = 6

func randomPlan(seed uint64) (p plan) {
	r := rand.New(rand.NewPCG(seed, 0))
	rarely := func() bool { return r.IntN(16) == 0 }
	domain := func() string { return []string{"example.com", "a.example.com", "example.net"}[r.IntN(3)] }
	usages := func() []x509.ExtKeyUsage {
		return []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageAny}[r.IntN(3):][:1]
	}
	// CAs 4 and 5 have the names of 0 and 1 with other keys, as after a change of key.
	named := func(ca int) *x509.Certificate {
		c := &x509.Certificate{Subject: pkix.Name{CommonName: fmt.Sprint("CA ", ca%4)}}
		if !rarely() {
			c.SubjectKeyId = []byte{byte(ca)}
		}
		return c
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	add := func(c *x509.Certificate, key, issuer int, root bool) {
		c.SerialNumber = big.NewInt(int64(len(p.certs) + 1))
		c.NotBefore, c.NotAfter = now.AddDate(-2, 0, 0), now.AddDate(2, 0, 0)
		if rarely() {
			*[]*time.Time{&c.NotBefore, &c.NotAfter}[r.IntN(2)] = now.AddDate(2*r.IntN(2)-1, 0, 0)
		}
		if r.IntN(6) == 0 {
			c.ExtKeyUsage = usages()
		}
		if rarely() {
			c.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 999}, Critical: r.IntN(2) == 0, Value: Null}}
		}
		signer := issuer
		if rarely() {
			signer = r.IntN(planKeys) // a forgery
		}
		p.certs = append(p.certs, plannedCert{c, named(issuer), key, signer, root})
	}
	var cas []int
	for i := range 1 + r.IntN(9) {
		key := r.IntN(planKeys)
		c := named(key)
		cas = append(cas, key)
		c.BasicConstraintsValid, c.IsCA, c.MaxPathLen = !rarely(), !rarely(), -1
		c.KeyUsage = x509.KeyUsageCertSign
		if rarely() {
			c.KeyUsage = x509.KeyUsageDigitalSignature
		}
		if c.IsCA && r.IntN(4) == 0 {
			c.MaxPathLen, c.MaxPathLenZero = r.IntN(3), true
		}
		switch r.IntN(12) {
		case 0:
			c.PermittedDNSDomains = []string{domain()}
		case 1:
			c.ExcludedDNSDomains = []string{domain()}
		case 2:
			c.PermittedIPRanges = []*net.IPNet{{IP: net.IP{10, byte(r.IntN(2)), 0, 0}, Mask: net.CIDRMask(16, 32)}}
		}
		switch {
		case i == 0:
			add(c, key, key, true)
		case r.IntN(4) == 0: // cross-signing, which also makes loops
			add(c, key, r.IntN(planKeys), rarely())
		default:
			add(c, key, cas[r.IntN(i)], rarely())
		}
	}
	leaf := &x509.Certificate{DNSNames: []string{"www." + domain()}, IPAddresses: []net.IP{{10, 0, 0, 1}}}
	add(leaf, r.IntN(planKeys), cas[r.IntN(len(cas))], r.IntN(50) == 0)
	p.opts = x509.VerifyOptions{CurrentTime: now, KeyUsages: usages(), DNSName: leaf.DNSNames[0]}
	if rarely() {
		p.opts.DNSName = "other.example"
	}
	return p
}

// build makes the certificates with these keys.
func (p plan) build(keys []crypto.Signer) (leaf *x509.Certificate, opts certpath.VerifyOptions) {
	opts = certpath.VerifyOptions{Roots: PoolOf(), CurrentTime: p.opts.CurrentTime, KeyUsages: p.opts.KeyUsages, DNSName: p.opts.DNSName}
	for _, c := range p.certs {
		leaf = Must(Algorithms.CreateCertificate(c.template, c.parent, keys[c.key].Public(), keys[c.signer]))
		if c.root {
			certpath.AddCert(opts.Roots, leaf)
		} else {
			opts.Intermediates = append(opts.Intermediates, leaf)
		}
	}
	return leaf, opts
}

// serials describes chains in a way that does not depend on their keys.
func serials(chains [][]*x509.Certificate) string {
	var list []string
	for _, chain := range chains {
		text := ""
		for _, cert := range chain {
			text += " " + cert.SerialNumber.String()
		}
		list = append(list, text)
	}
	slices.Sort(list)
	return strings.Join(list, ";")
}

func TestRandomHierarchiesBesideX509(t *testing.T) {
	keysOf := func(schemes ...sig.Scheme) (keys []crypto.Signer) {
		for i := range planKeys {
			keys = append(keys, Must(schemes[i%len(schemes)].GenerateKey()))
		}
		return keys
	}
	ecdsaKeys := keysOf(sig.ECDSAP256())
	others := map[string][]crypto.Signer{
		"Falcon": keysOf(falcon.Falcon512()),
		"a mix":  keysOf(falcon.Falcon512(), sig.ECDSAP256(), mldsa.MLDSA44(), sig.Ed25519(), ecdsafalcon.P256Falcon512(), ed448.Ed448()),
	}
	n := *hierarchies
	if testing.Short() {
		n = 15
	}
	outcomes, unrelated := make(map[string]int), NewChains(sig.ECDSAP256()).Root.Leaf
	for seed := range uint64(n) {
		p := randomPlan(seed)
		leaf, opts := p.build(ecdsaKeys)
		p.opts.Roots, p.opts.Intermediates = opts.Roots, PoolOf(opts.Intermediates...)
		want, wantErr := leaf.Verify(p.opts)
		if got, err := Algorithms.Verify(leaf, opts); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(err, wantErr) {
			t.Errorf("seed %d with ECDSA: got%s, %v; want%s, %v", seed, serials(got), err, serials(want), wantErr)
		}
		for name, keys := range others {
			leaf, opts := p.build(keys)
			if seed%2 == 1 { // a root from elsewhere rules out the pool's twin
				opts.Roots.AddCert(unrelated)
			}
			got, err := Algorithms.Verify(leaf, opts)
			if serials(got) != serials(want) || (err == nil) != (wantErr == nil) {
				t.Errorf("seed %d with %s: got%s, %v; want%s, %v", seed, name, serials(got), err, serials(want), wantErr)
			}
			if slices.ContainsFunc(slices.Concat(got...), func(c *x509.Certificate) bool {
				return certpath.HasStandInKey(c) || !bytes.Contains(c.Raw, c.RawTBSCertificate)
			}) {
				t.Errorf("seed %d with %s: a chain has a stand-in", seed, name)
			}
		}
		outcome := fmt.Sprintf("%T", wantErr)
		if invalid, ok := errors.AsType[x509.CertificateInvalidError](wantErr); ok {
			outcome = fmt.Sprint("reason ", invalid.Reason)
		} else if len(want) > 1 {
			outcome = "several chains"
		}
		outcomes[outcome]++
	}
	t.Log(outcomes)
	if n >= 400 && len(outcomes) < 8 {
		t.Errorf("the hierarchies are too much alike: %v", outcomes)
	}
}
