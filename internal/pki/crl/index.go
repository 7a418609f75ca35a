package crl

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"math/big"
	"runtime"
	"slices"
	"sync"
	"unique"
	"weak"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// An Index is all the work that depends only on one revocation list. It is
// done once, so that the cost of a handshake does not grow with the list.
type Index struct {
	source    x509.RevocationList // a shallow copy, which does not keep the list itself alive
	signature [64]byte            // how the signature begins, since a caller may read a new list into the old buffer
	algorithm asn.Element         // of the signature

	build    sync.Once
	revoked  map[string]*x509.RevocationListEntry // by serialKey
	scope    scope
	Unusable error

	mu      sync.Mutex
	signers []signerVerdict
}

// A signerVerdict says whether a key signed the list. It names the scheme, which
// sets may differ on, and not the set, which may be made anew for each connection.
type signerVerdict struct {
	keyInfo unique.Handle[string] // one copy for all of a CA's lists
	scheme  string
	err     error
}

// maxSignerVerdicts is more keys than a CA has at one time.
const maxSignerVerdicts = 16

// crlIndexes maps a weak.Pointer[x509.RevocationList] to its *Index, for as long as the list lives.
var crlIndexes sync.Map

// IndexOf returns a list's index, which is made once.
func IndexOf(crl *x509.RevocationList) *Index {
	key := weak.Make(crl)
	stored, _ := crlIndexes.Load(key)
	index, _ := stored.(*Index)
	if index == nil || !index.describes(crl) {
		index = &Index{source: *crl, signature: signatureStart(crl)}
		if _, replaced := crlIndexes.Swap(key, index); !replaced {
			runtime.AddCleanup(crl, crlIndexes.Delete, any(key))
		}
	}
	index.build.Do(index.read)
	return index
}

// describes reports whether crl still has the contents from which x was made.
func (x *Index) describes(crl *x509.RevocationList) bool {
	return sameSlice(x.source.Raw, crl.Raw) && sameSlice(x.source.Extensions, crl.Extensions) &&
		sameSlice(x.source.RevokedCertificateEntries, crl.RevokedCertificateEntries) && x.signature == signatureStart(crl)
}

func signatureStart(crl *x509.RevocationList) (start [64]byte) {
	copy(start[:], crl.Signature)
	return start
}

func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func serialKey(serial *big.Int) string { return serial.Text(16) }

var oidDeltaCRLIndicator = asn1.ObjectIdentifier{2, 5, 29, 27}

// read follows RFC 5280, Sections 5.2 and 5.3. Refusing critical extensions
// rules out entries for other issuers.
func (x *Index) read() {
	crl := &x.source
	envelope, _ := asn.SplitSigned(crl.Raw)
	x.algorithm = envelope.Algorithm
	x.revoked = make(map[string]*x509.RevocationListEntry, len(crl.RevokedCertificateEntries))
	for i, entry := range crl.RevokedCertificateEntries {
		x.revoked[serialKey(entry.SerialNumber)] = &crl.RevokedCertificateEntries[i]
		for _, e := range entry.Extensions {
			x.Unusable = cmp.Or(x.Unusable, refuseCritical(e))
		}
	}
	x.scope = fullScope
	for _, e := range crl.Extensions {
		var err error
		switch {
		case e.Id.Equal(oidIssuingDistributionPoint):
			x.scope, err = parseScope(e.Value, crl.RawIssuer)
		case e.Id.Equal(oidDeltaCRLIndicator): // passing over it would miss the newest revocations
			err = fmt.Errorf("it is a delta list (extension %v), and only complete lists are supported", e.Id)
		default:
			err = refuseCritical(e)
		}
		x.Unusable = cmp.Or(x.Unusable, err)
	}
}

func refuseCritical(e pkix.Extension) error {
	if e.Critical {
		return fmt.Errorf("unsupported critical extension %v", e.Id)
	}
	return nil
}

// Names reports whether the list's issuer and key identifier point to ca.
func (x *Index) Names(ca *x509.Certificate) bool {
	return format.NamesIssuer(x.source.RawIssuer, x.source.AuthorityKeyId, ca)
}

// CheckSignature returns nil if the key in ca signed the list.
func (x *Index) CheckSignature(s *format.Table, ca *x509.Certificate) error {
	var verdict signerVerdict
	if scheme, _ := s.Lookup(x.algorithm); scheme != nil {
		verdict.scheme = scheme.Name()
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, known := range x.signers {
		if known.scheme == verdict.scheme && known.keyInfo.Value() == string(ca.RawSubjectPublicKeyInfo) {
			return known.err
		}
	}
	key, err := s.PublicKey(ca.RawSubjectPublicKeyInfo)
	if err != nil {
		return err
	}
	verdict.keyInfo = unique.Make(string(ca.RawSubjectPublicKeyInfo))
	verdict.err = s.CheckEnvelope(x.source.Raw, x.source.SignatureAlgorithm, key)
	if len(x.signers) == maxSignerVerdicts {
		x.signers = slices.Delete(x.signers, 0, 1)
	}
	x.signers = append(x.signers, verdict)
	return verdict.err
}

// KeysTried returns the keys with which a list's signature has been checked, each as a certificate that has nothing else.
func KeysTried(crl *x509.RevocationList) (keys []*x509.Certificate) {
	list := IndexOf(crl)
	list.mu.Lock()
	defer list.mu.Unlock()
	for _, tried := range list.signers {
		keys = append(keys, &x509.Certificate{RawSubjectPublicKeyInfo: []byte(tried.keyInfo.Value())})
	}
	return keys
}
