package format

import (
	"bytes"
	"crypto"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"math/big"
	"slices"
	"unicode/utf8"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

// This file mends what devices and other tools write, where OpenSSL takes it and crypto/x509 does not.

const oidECKey = "1.2.840.10045.2.1"

var errOtherCurve = errors.New("pki: the key has explicit parameters, and they are not those of P-256, P-384 or P-521; make a key on a named curve")

var errExplicitCertificate = errors.New("pki: the certificate's key has explicit curve parameters, which RFC 5480 forbids; " +
	"make a request with openssl req -new -key KEY, and have hybridtls cert sign issue another")

// explicitCurve returns the parameters in an AlgorithmIdentifier, if they spell out a curve.
func explicitCurve(algorithm asn.Element) asn.Element {
	if f := asn.Fields(algorithm); asn.Begins(f, asn1.OBJECT_IDENTIFIER, asn1.SEQUENCE) && asn.OIDString(f[0]) == oidECKey {
		return f[1]
	}
	return nil
}

// curveName returns the OID of the curve that has all of these ECParameters (SEC 1, Section C.2).
func curveName(parameters asn.Element) (asn.Element, error) {
	f := asn.Fields(parameters)
	if !asn.Begins(f, asn1.INTEGER, asn1.SEQUENCE, asn1.SEQUENCE, asn1.OCTET_STRING, asn1.INTEGER) {
		return nil, errOtherCurve
	}
	field, equation := asn.Fields(f[1]), asn.Fields(f[2])
	if len(field) != 2 || len(equation) < 2 {
		return nil, errOtherCurve
	}
	is := func(e asn.Element, n *big.Int) bool { return new(big.Int).SetBytes(e.Content()).Cmp(n) == 0 }
	for oid, curve := range map[string]elliptic.Curve{"1.2.840.10045.3.1.7": elliptic.P256(), "1.3.132.0.34": elliptic.P384(), "1.3.132.0.35": elliptic.P521()} {
		c := curve.Params()
		compressed := elliptic.MarshalCompressed(curve, c.Gx, c.Gy)
		whole := slices.Concat([]byte{4}, compressed[1:], c.Gy.FillBytes(make([]byte, len(compressed)-1)))
		if base := f[3].Content(); is(field[1], c.P) && is(equation[0], new(big.Int).Sub(c.P, big.NewInt(3))) && is(equation[1], c.B) &&
			is(f[4], c.N) && (bytes.Equal(base, whole) || bytes.Equal(base, compressed)) {
			return asn.EncodeOID(oid), nil
		}
	}
	return nil, errOtherCurve
}

// withCurveName returns a SubjectPublicKeyInfo that names the curve that info may spell out.
func withCurveName(info asn.Element) (asn.Element, error) {
	f := asn.Fields(info)
	if len(f) != 2 || explicitCurve(f[0]) == nil {
		return info, nil
	}
	name, err := curveName(explicitCurve(f[0]))
	return asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.SEQUENCE, asn.EncodeOID(oidECKey), name), f[1]), err
}

// parseECPrivateKey reads SEC 1. The explicit parameters are those of a PKCS #8 around it, or nil.
func parseECPrivateKey(der []byte, explicit asn.Element) (crypto.Signer, error) {
	f := asn.Fields(der)
	if explicit == nil && asn.Begins(f, asn1.INTEGER, asn1.OCTET_STRING, asn.Field0) && asn.Fields(f[2].Content()) != nil {
		explicit = f[2].Content()
	}
	if explicit != nil && len(f) >= 2 {
		name, err := curveName(explicit)
		if err != nil {
			return nil, err
		}
		der = asn.Encode(asn1.SEQUENCE, f[0], f[1], asn.Encode(asn.Field0, name))
	}
	return asSigner(x509.ParseECPrivateKey(der))
}

// mendRequest returns a request in DER that says what ber does, and the bytes of ber that are signed.
func mendRequest(ber []byte) (der, signed []byte, err error) {
	if der, err = asn.ToDER(ber); err != nil {
		return nil, nil, err
	}
	envelope, err := asn.SplitSigned(der)
	if err != nil {
		return nil, nil, err
	}
	_, _, content, _ := asn.BerHeader(ber)
	_, length, rest, _ := asn.BerHeader(content)
	f := asn.Fields(envelope.Message)
	if length < 0 || !asn.Begins(f, asn1.INTEGER, asn1.SEQUENCE, asn1.SEQUENCE) {
		return nil, nil, errors.New("pki: malformed certificate request")
	}
	if len(f) == asn.RequestKeyField+1 {
		f = append(f, asn.Encode(asn.Field0)) // no attributes
	}
	if f[asn.RequestKeyField], err = withCurveName(f[asn.RequestKeyField]); err != nil {
		return nil, nil, err
	}
	der = asn.Encode(asn1.SEQUENCE, mendValues(asn.Encode(asn1.SEQUENCE, f...)), envelope.Algorithm, asn.BitString(envelope.Signature))
	return der, content[:len(content)-len(rest)+length], nil
}

// mendValues gives a wider type to each string that has outgrown its own, and spells truth as DER does.
func mendValues(e asn.Element) asn.Element {
	const printable = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 '()+,-./:=?"
	switch tag, content := e.Tag(), e.Content(); {
	case tag == tag.Constructed():
		children := asn.Children(e)
		for i := range children {
			children[i] = mendValues(children[i])
		}
		return asn.Encode(tag, children...)
	case tag == asn1.BOOLEAN && len(content) == 1 && content[0] != 0:
		return asn.Encode(tag, asn.Element{0xff})
	case tag == asn1.PrintableString && len(bytes.Trim(content, printable)) > 0,
		tag == asn1.IA5String && utf8.RuneCount(content) < len(content):
		return asn.Encode(asn1.UTF8String, content)
	}
	return e
}

// fromBase64 decodes a file that is nothing but base64, as a value of a Kubernetes secret is.
func fromBase64(data []byte) ([]byte, bool) {
	decoded, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(data))
	return decoded, err == nil && (bytes.Contains(decoded, []byte("-----BEGIN ")) || asn.Fields(decoded) != nil)
}

// base64PEM is how base64 begins if it holds PEM.
const base64PEM = "LS0tLS1CRUdJTi"
