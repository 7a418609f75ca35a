package matrix

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/interop/matrix/internal/trial"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

var schemes = []sig.Scheme{classical: sig.ECDSAP256(), mlDSA: mldsa.MLDSA44(), falconDSA: falcon.Falcon512()}

// What is stale or expired runs out between the start of the test and the time of the verdict.
// So every path can load it, and can make a session first.
var (
	start   = time.Now().Truncate(time.Second)
	runsOut = start.Add(12 * time.Hour)
	later   = start.Add(24 * time.Hour)
)

func lastMoment(early bool) time.Time {
	if early {
		return runsOut
	}
	return later.Add(24 * time.Hour)
}

// A rendering is a plan in files.
type rendering struct {
	*plan
	variant
	dir     string
	encoded map[*certificate]*x509.Certificate
}

// A variant is a departure from the plan, for OpenSSL.
type variant struct {
	noFalcon  bool // ECDSA takes its place
	wideHosts bool // permitted hosts are spelled so as to include their subdomains
}

var keys sync.Map // shared by all seeds, since Falcon's are slow to make

func (r *rendering) key(s *subject) crypto.Signer {
	scheme := schemes[s.algorithm]
	if s.algorithm == falconDSA && r.noFalcon {
		scheme = schemes[classical]
	}
	name := fmt.Sprint(scheme.Name(), s.name, slices.Contains(r.cas, s))
	key, ok := keys.Load(name)
	if !ok {
		key, _ = keys.LoadOrStore(name, Must(scheme.GenerateKey()))
	}
	return key.(crypto.Signer)
}

// identity is all that a certificate or a list needs of its issuer.
func (r *rendering) identity(s *subject) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: s.name}, SubjectKeyId: fmt.Append(nil, s.name, slices.Contains(r.cas, s)), KeyUsage: x509.KeyUsageCRLSign,
	}
}

// usages returns the purpose of the peer, and the other one.
func (p *plan) usages() (this, other x509.ExtKeyUsage) {
	if p.IsClient {
		return x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth
	}
	return x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth
}

func (r *rendering) issue(c *certificate, serial int) *x509.Certificate {
	t := r.identity(c.subject)
	t.SerialNumber, t.NotBefore, t.NotAfter = big.NewInt(int64(serial)), start.Add(-time.Hour), lastMoment(c.has(expired))
	this, other := r.usages()
	switch {
	case c.subject.name == "leaf":
		t.KeyUsage, t.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{this}
		t.DNSNames, t.EmailAddresses, t.URIs = []string{trial.Host}, []string{"a@" + trial.Host}, []*url.URL{{Scheme: "spiffe", Host: trial.Host}}
	case !r.signsLists(c):
		t.IsCA, t.BasicConstraintsValid, t.KeyUsage = true, true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign
	}
	domain := "example.org"
	if r.wideHosts {
		domain = "." + domain
	}
	if c.has(fitting) {
		t.PermittedDNSDomains, t.PermittedEmailAddresses, t.PermittedURIDomains = []string{"example.org"}, []string{trial.Host}, []string{".example.org"}
	}
	for _, f := range c.faults {
		switch f {
		case wrongUsage:
			t.ExtKeyUsage = []x509.ExtKeyUsage{other}
		case wrongHost:
			t.DNSNames = []string{"other.example.org"}
		case excludesHost:
			t.ExcludedDNSDomains = []string{"example.org"}
		case narrowMail:
			t.PermittedEmailAddresses = []string{domain}
		case narrowURI:
			t.PermittedURIDomains = []string{domain}
		case noSubCAs:
			t.MaxPathLenZero = true
		}
	}
	return Must(pki.Builtin().CreateCertificate(t, r.identity(c.issuer), r.key(c.subject).Public(), r.key(c.issuer)))
}

// list returns that of ca, under the key of signer. If it is to be missing, it is empty.
func (r *rendering) list(ca, signer *subject) []byte {
	t := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: start.Add(-time.Hour), NextUpdate: lastMoment(ca.list == staleList)}
	for _, c := range r.certs {
		if c.issuer == ca && r.isListed(c) {
			t.RevokedCertificateEntries = append(t.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: r.encoded[c].SerialNumber, RevocationTime: t.ThisUpdate})
		}
	}
	return format.EncodeCRLs(Must(pki.Builtin().CreateCRL(t, r.identity(signer), r.key(signer))))
}

func (p *plan) isListed(c *certificate) bool {
	return c.has(revoked) && !p.noLists && c.issuer.list != missingList
}

func (r *rendering) plain(certs ...*certificate) (text []byte) {
	for _, c := range certs {
		text = append(text, pki.EncodeCertificates(r.encoded[c].Raw)...)
	}
	return text
}

// asRoot returns a certificate with its trust settings.
func (r *rendering) asRoot(c *certificate) []byte {
	var settings struct {
		Trusted  []asn1.ObjectIdentifier `asn1:"optional"`
		Rejected []asn1.ObjectIdentifier `asn1:"optional,tag:0"`
	}
	oid := func(usage x509.ExtKeyUsage) asn1.ObjectIdentifier { return []int{1, 3, 6, 1, 5, 5, 7, 3, int(usage)} }
	switch this, other := r.usages(); {
	case c.has(distrusted):
		settings.Rejected = append(settings.Rejected, oid(this))
	case c.has(trustedOnlyFor):
		settings.Trusted = append(settings.Trusted, oid(other))
	case c.has(distrustedFor):
		settings.Rejected = append(settings.Rejected, oid(other))
	default:
		return r.plain(c)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "TRUSTED CERTIFICATE", Bytes: slices.Concat(r.encoded[c].Raw, Must(asn1.Marshal(settings)))})
}

// bystander is in every file of roots, so that none is empty. Its server is that of the side that judges.
var bystander = Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256()}))

func (p *plan) render(dir string, v variant) *rendering {
	r := &rendering{p, v, dir, make(map[*certificate]*x509.Certificate)}
	roots := pki.EncodeCertificates(bystander.Root.Leaf.Raw)
	lax := slices.Clone(roots)
	var sent, lists []byte
	for i, c := range p.certs {
		if r.encoded[c] = r.issue(c, i+1); c.sent {
			sent = append(sent, r.plain(c)...)
		}
		if c.trusted {
			roots = append(roots, r.asRoot(c)...)
		}
		if c.trusted || c.selfSigned() || i == 0 && p.laxPins {
			lax = append(lax, r.plain(c)...)
		}
	}
	for _, ca := range p.cas {
		if ca.signer != nil {
			lists = append(lists, r.list(ca, ca.signer.subject)...)
		} else if ca.list != missingList {
			lists = append(lists, r.list(ca, ca)...)
		}
	}
	if !p.noLists {
		r.write(trial.Lists, lists)
	}
	r.write(trial.Roots, roots)
	r.write(trial.LaxRoots, lax)
	r.write(trial.Peer, sent)
	r.write(trial.PeerKey, Must(pki.Builtin().EncodePrivateKey(r.key(p.certs[0].subject), nil)))
	r.write(trial.Own, pki.EncodeCertificates(bystander.Server.Certificate...), Must(pki.Builtin().EncodePrivateKey(bystander.Server.PrivateKey.(crypto.Signer), nil)))
	return r
}

func (r *rendering) file(name string) string { return filepath.Join(r.dir, name) }

func (r *rendering) write(name string, parts ...[]byte) string {
	PutFile(r.file(name), slices.Concat(parts...))
	return r.file(name)
}

// read returns nothing if the file is absent.
func (r *rendering) read(name string) []byte {
	content, _ := os.ReadFile(r.file(name))
	return content
}
