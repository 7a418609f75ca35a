package format

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	"github.com/hybridtls/hybridtls/sig"
)

// placeholder holds the place of a real key in a draft. Nothing is signed with it.
var placeholder = make(ed25519.PublicKey, ed25519.PublicKeySize)

// A draft lets crypto/x509 encode a template: it poses as the signer, and keeps
// the bytes that it is asked to sign. We put the real key and algorithm into
// them, and only then does the real signer see them.
type draft struct {
	signer crypto.Signer
	scheme sig.X509Scheme // nil if crypto/x509 knows the signer's algorithm

	message []byte
	opts    crypto.SignerOpts
}

var errDraftOnly = errors.New("pki: a draft cannot sign")

func (d *draft) Public() crypto.PublicKey {
	if d.scheme != nil {
		return placeholder
	}
	return d.signer.Public()
}

func (d *draft) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) { return nil, errDraftOnly }

func (d *draft) SignMessage(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	d.message, d.opts = message, opts
	return nil, errDraftOnly
}

// newDraft runs one of crypto/x509's Create functions as far as the signing.
func (s *Table) newDraft(signer crypto.Signer, create func(*draft) ([]byte, error)) (*draft, error) {
	d := &draft{signer: signer, scheme: s.encoderOf(signer.Public())}
	_, err := create(d)
	if d.message == nil {
		return nil, err
	}
	return d, nil
}

// algorithm is what to put in the SignatureAlgorithm of the draft's template.
func (d *draft) algorithm(requested x509.SignatureAlgorithm) x509.SignatureAlgorithm {
	if d.scheme != nil {
		return x509.UnknownSignatureAlgorithm // the key decides
	}
	return requested
}

// seal signs the fields. The algorithm, which may be one of them, is first
// replaced if the signer's is not the one that crypto/x509 wrote.
func (d *draft) seal(fields []asn.Element, algorithm *asn.Element) (der []byte, err error) {
	if d.scheme != nil {
		if *algorithm, err = identifier(d.scheme); err != nil {
			return nil, err
		}
	}
	message := asn.Encode(asn1.SEQUENCE, fields...)
	var signature []byte
	if d.scheme != nil {
		signature, err = d.scheme.Sign(d.signer, message)
	} else {
		signature, err = crypto.SignMessage(d.signer, rand.Reader, message, d.opts)
	}
	if err != nil {
		return nil, err
	}
	return asn.Encode(asn1.SEQUENCE, message, *algorithm, asn.BitString(signature)), nil
}

// CreateCertificate is x509.CreateCertificate for keys of any scheme in the
// set. It certifies key, in parent's name, with parent's private key signer.
// For a self-signed certificate, pass the template as the parent. The
// template's SignatureAlgorithm applies to RSA and ECDSA signers only.
func (s *Table) CreateCertificate(template, parent *x509.Certificate, key crypto.PublicKey, signer crypto.Signer) (*x509.Certificate, error) {
	if err := s.checkSigner(signer, parent); err != nil {
		return nil, err
	}
	info, err := s.MarshalPKIXPublicKey(key)
	if err != nil {
		return nil, err
	}
	t, p := *template, *parent
	p.PublicKey = nil
	if t.IsCA && len(t.SubjectKeyId) == 0 {
		t.SubjectKeyId = KeyID(info)
	}
	d, err := s.newDraft(signer, func(d *draft) ([]byte, error) {
		t.SignatureAlgorithm = d.algorithm(t.SignatureAlgorithm)
		return x509.CreateCertificate(rand.Reader, &t, &p, placeholder, d)
	})
	if err != nil {
		return nil, err
	}
	all, numbered := asn.CertFields(d.message)
	numbered[asn.CertKeyField] = info
	der, err := d.seal(all, &numbered[asn.CertAlgorithmField])
	if err != nil {
		return nil, err
	}
	cert, err := s.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	if err := s.CheckEnvelope(der, cert.SignatureAlgorithm, signer.Public()); err != nil {
		return nil, Within("the signer is faulty", err)
	}
	return cert, nil
}

// KeyID is the first method of RFC 7093, Section 2.
func KeyID(info []byte) []byte {
	bits, _ := asn.Fields(info)[1].WholeBytes()
	sum := sha256.Sum256(bits)
	return sum[:20]
}

// checkSigner compares signer with issuer's key, unless issuer is only a template.
func (s *Table) checkSigner(signer crypto.Signer, issuer *x509.Certificate) (err error) {
	key := issuer.PublicKey
	if len(issuer.RawSubjectPublicKeyInfo) > 0 && key == nil {
		if key, err = s.PublicKey(issuer.RawSubjectPublicKeyInfo); err != nil {
			return err
		}
	}
	if key != nil && !s.sameKey(key, signer.Public()) {
		return fmt.Errorf("pki: the signing key does not match the certificate %q", SubjectOf(issuer))
	}
	return nil
}

// CreateRequest is x509.CreateCertificateRequest for a key of any scheme in the table.
func (s *Table) CreateRequest(template *x509.CertificateRequest, key crypto.Signer) (*x509.CertificateRequest, error) {
	der, err := s.encodeRequest(*template, key)
	if err != nil {
		return nil, err
	}
	return s.ParseRequest(der)
}

func (s *Table) encodeRequest(template x509.CertificateRequest, key crypto.Signer) ([]byte, error) {
	if s.encoderOf(key.Public()) == nil {
		return x509.CreateCertificateRequest(rand.Reader, &template, key)
	}
	d, err := s.newDraft(key, func(d *draft) ([]byte, error) {
		template.SignatureAlgorithm = d.algorithm(template.SignatureAlgorithm)
		return x509.CreateCertificateRequest(rand.Reader, &template, d)
	})
	if err != nil {
		return nil, err
	}
	f := asn.Fields(d.message)
	if f[asn.RequestKeyField], err = s.MarshalPKIXPublicKey(key.Public()); err != nil {
		return nil, err
	}
	return d.seal(f, new(asn.Element))
}

// CreateCRL is x509.CreateRevocationList for an issuer of any scheme in the table.
func (s *Table) CreateCRL(template *x509.RevocationList, issuer *x509.Certificate, signer crypto.Signer) (*x509.RevocationList, error) {
	return s.ContinueCRL(template, nil, issuer, signer)
}

// ContinueCRL also takes the entries of last, which may be nil. It neither encodes nor
// parses them again, since they may be many.
func (s *Table) ContinueCRL(template, last *x509.RevocationList, issuer *x509.Certificate, signer crypto.Signer) (*x509.RevocationList, error) {
	if err := s.checkSigner(signer, issuer); err != nil {
		return nil, err
	}
	t := *template
	d, err := s.newDraft(signer, func(d *draft) ([]byte, error) {
		t.SignatureAlgorithm = d.algorithm(t.SignatureAlgorithm)
		return x509.CreateRevocationList(rand.Reader, &t, issuer, d)
	})
	if err != nil {
		return nil, err
	}
	fresh := asn.Fields(d.message)
	f := withEntries(fresh, last)
	der, err := d.seal(f, &f[asn.CRLAlgorithmField])
	if err != nil {
		return nil, err
	}
	envelope := asn.Fields(der)
	fresh[asn.CRLAlgorithmField] = f[asn.CRLAlgorithmField]
	crl, err := x509.ParseRevocationList(asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.SEQUENCE, fresh...), envelope[1], envelope[2]))
	if err != nil {
		return nil, err
	}
	crl.Raw, crl.RawTBSRevocationList = der, envelope[0]
	crl.Signature = der[len(der)-len(crl.Signature):] // a part of Raw, as in a parsed list
	if last != nil {
		crl.RevokedCertificateEntries = slices.Concat(last.RevokedCertificateEntries, crl.RevokedCertificateEntries)
		//lint:ignore SA1019 A parsed list has its entries in both forms, and older programs read this one.
		crl.RevokedCertificates = slices.Concat(last.RevokedCertificates, crl.RevokedCertificates)
	}
	if err := s.CheckEnvelope(der, crl.SignatureAlgorithm, signer.Public()); err != nil {
		return nil, Within("the signer is faulty", err)
	}
	return crl, nil
}

// entriesField returns where a TBSCertList has its entries, or would have them.
func entriesField(f []asn.Element) (position int) {
	for i, e := range f {
		if asn.IsTime(e) {
			position = i + 1
		}
	}
	return position
}

// withEntries returns the fields of a TBSCertList of ours with the entries of last in front of its own.
func withEntries(f []asn.Element, last *x509.RevocationList) []asn.Element {
	if last == nil || len(last.RevokedCertificateEntries) == 0 {
		return f
	}
	entries := make([]asn.Element, 0, len(last.RevokedCertificateEntries)+1)
	for _, entry := range last.RevokedCertificateEntries {
		entries = append(entries, entry.Raw)
	}
	before, after := f[:entriesField(f)], f[entriesField(f):]
	if asn.Begins(after, asn1.SEQUENCE) {
		entries, after = append(entries, after[0].Content()), after[1:]
	}
	return slices.Concat(before, []asn.Element{asn.Encode(asn1.SEQUENCE, entries...)}, after)
}
