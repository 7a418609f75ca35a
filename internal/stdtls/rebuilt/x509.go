package rebuilt

import (
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/sig"
)

// patchedPool is an x509.CertPool under hybridgo. Package patch has the methods.
type patchedPool interface {
	SetHybridTLSAlgorithms(find func(any) x509Algorithm)
	HybridTLSKnows(oid asn1.ObjectIdentifier) bool
	HybridTLSCert(n int) *x509.Certificate
	SetHybridTLSLists(hooks any)
	HybridTLSSplit() (*x509.CertPool, []*x509.RevocationList)
}

// x509Algorithm is what the patched crypto/x509 needs of an [algorithm].
type x509Algorithm = interface {
	Number() int
	Name() string
	Identifier() pkix.AlgorithmIdentifier
	Check(key any, signed, signature []byte) error
	ParsePublic(parameters []byte, key asn1.BitString) (any, error)
	MarshalPublicKey(key crypto.PublicKey) ([]byte, error)
	ParsePKCS8(der []byte) (any, error)
	MarshalPKCS8(key any) ([]byte, error)
}

// algorithms are the built-in schemes that this release's crypto/x509 lacks.
type algorithms []*algorithm

func installAlgorithms() (list algorithms) {
	x509Package := any((*x509.CertPool)(nil)).(patchedPool)
	var known algorithms // the release has these, but cannot write our private keys for them
	for _, scheme := range certpath.Builtin().AllSchemes() {
		switch s, ok := scheme.(sig.X509Scheme); {
		case !ok || slices.ContainsFunc(list, func(a *algorithm) bool { return a.CodePoint() == sig.Family(s).CodePoint() }):
		case x509Package.HybridTLSKnows(s.OIDs()[0]):
			known = append(known, &algorithm{s, s.OIDs()})
		default:
			list = append(list, &algorithm{sig.Family(s), s.OIDs()})
		}
	}
	x509Package.SetHybridTLSLists(listsInRoots{})
	x509Package.SetHybridTLSAlgorithms(func(what any) x509Algorithm {
		if a := list.find(what); a != nil {
			return a
		}
		if isOurPrivateKey(what) {
			if a := known.find(what); a != nil {
				return a
			}
		}
		return nil
	})
	return list
}

func isOurPrivateKey(what any) bool {
	if _, ok := what.(crypto.Signer); !ok {
		return false
	}
	t := reflect.TypeOf(what)
	return t.Kind() == reflect.Pointer && strings.HasPrefix(t.Elem().PkgPath(), reflect.TypeFor[sig.Scheme]().PkgPath())
}

// find takes a number, an OID, a public key or a private key.
func (list algorithms) find(what any) *algorithm {
	switch key := what.(type) {
	case *rsa.PrivateKey, *ecdsa.PrivateKey, ed25519.PrivateKey, *ecdh.PrivateKey:
		return nil // crypto/x509 has an error for a damaged one, where Public could panic
	case crypto.Signer:
		what = key.Public()
	}
	for _, a := range list {
		if a.matches(what) {
			return a
		}
	}
	return nil
}

type algorithm struct {
	sig.X509Scheme
	oids []asn1.ObjectIdentifier
}

func (a *algorithm) matches(what any) bool {
	switch what := what.(type) {
	case int:
		return what == a.Number()
	case asn1.ObjectIdentifier:
		return slices.ContainsFunc(a.oids, what.Equal)
	}
	return a.Accepts(what)
}

// Number is far above those of crypto/x509's own algorithms.
func (a *algorithm) Number() int { return 1<<16 + int(a.CodePoint()) }

func (a *algorithm) Identifier() pkix.AlgorithmIdentifier {
	return pkix.AlgorithmIdentifier{Algorithm: a.oids[0]}
}

func (a *algorithm) Check(key any, signed, signature []byte) error {
	if !a.Accepts(key) {
		return fmt.Errorf("x509: the signature is %s, but the key is a %T", a.Name(), key)
	}
	return a.Verify(key, signed, signature)
}

// ParsePublic returns nil for a key that we cannot read, so that its certificate still parses.
func (a *algorithm) ParsePublic(parameters []byte, key asn1.BitString) (any, error) {
	public, err := a.ParsePublicKey(key.Bytes)
	if err != nil || len(parameters) > 0 || key.BitLength%8 != 0 {
		return nil, nil
	}
	return public, nil
}

func (a *algorithm) ParsePKCS8(der []byte) (any, error) {
	return certpath.Builtin().ParsePKCS8PrivateKey(der)
}

func (a *algorithm) MarshalPKCS8(key any) ([]byte, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("x509: a %T is not a private key", key)
	}
	return certpath.Builtin().MarshalPKCS8PrivateKey(signer)
}
