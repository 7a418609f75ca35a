package interop

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// Each request is one that crypto/x509 refuses, and that OpenSSL verifies.
func TestRequestsThatBendDER(t *testing.T) {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	sequence := func(parts ...asn.Element) asn.Element { return asn.Encode(asn1.SEQUENCE, parts...) }
	longForm := func(e asn.Element) asn.Element {
		return slices.Concat(e[:1], []byte{0x83, 0, byte(len(e.Content()) >> 8), byte(len(e.Content()))}, e.Content())
	}
	subject := func(value asn.Element) asn.Element {
		return sequence(asn.Encode(asn1.SET, sequence(asn.EncodeOID("2.5.4.3"), value)))
	}
	text := func(tag asn1.Tag, s string) asn.Element { return asn.Encode(tag, asn.Element(s)) }
	version, plain, none := asn.Element{2, 1, 0}, subject(text(asn1.UTF8String, "device")), asn.Encode(asn.Field0)
	info := asn.Element(Must(x509.MarshalPKIXPublicKey(key.Public())))
	critical := sequence(asn.EncodeOID("2.5.29.19"), asn.Element{1, 1, 1}, asn.Encode(asn1.OCTET_STRING, sequence()))
	requested := asn.Encode(asn.Field0, sequence(asn.EncodeOID("1.2.840.113549.1.9.14"), asn.Encode(asn1.SET, sequence(critical))))

	d := newDesk(t)
	d.run("cert new --scheme ecdsa_secp256r1_sha256")
	const sign = "cert sign device.csr --ca root.pem --ca-key root.key --purpose client --force --out device.pem"
	for name, test := range map[string]struct {
		message asn.Element
		holder  string
	}{
		"an underscore in a PrintableString": {sequence(version, subject(text(asn1.PrintableString, "device_1!")), info, none), "device_1!"},
		"a length in too many bytes":         {sequence(version, subject(longForm(text(asn1.UTF8String, "device"))), info, none), "device"},
		"the same around the whole message":  {longForm(sequence(version, plain, info, none)), "device"},
		"no attributes":                      {sequence(version, plain, info), "device"},
		"truth as 1":                         {sequence(version, plain, info, requested), "device"},
	} {
		t.Run(name, func(t *testing.T) {
			d := desk{t, d.dir}
			digest := sha256.Sum256(test.message)
			request := sequence(test.message, sequence(asn.EncodeOID("1.2.840.10045.4.3.2")), asn.BitString(Must(ecdsa.SignASN1(rand.Reader, key, digest[:]))))
			if _, err := x509.ParseCertificateRequest(request); err == nil {
				t.Fatal("the request bends no rule")
			}
			d.write("device.csr", string(request))
			WantText(t, d.run("openssl req -inform der -in device.csr -verify -noout"), "verify OK")
			WantText(t, d.run(sign, "openssl verify -x509_strict -CAfile root.pem device.pem", "openssl x509 -in device.pem -noout -subject"), test.holder)
			d.write("device.csr", string(bytes.Replace(request, []byte("device"), []byte("router"), 1)))
			d.refuse(sign, "signature")
		})
	}
}

func TestKeyStoreOfSeveralEntries(t *testing.T) {
	const keytool = "keytool -storepass $PASSWORD -keystore keys.p12 "
	const export = "cert export --key keys.p12 --force --out one.p12 --password-file password --cert "
	d := newDesk(t)
	exported := func(from string) string {
		return d.run(export+from, "openssl pkcs12 -in one.p12 -nokeys -passin file:password")
	}
	d.run("cert new --scheme ecdsa_secp256r1_sha256",
		keytool+"-importcert -noprompt -alias stranger -file root.pem",
		keytool+"-genkeypair -keyalg EC -alias web -dname CN=web.test")
	if chain := exported("keys.p12"); strings.Count(chain, "BEGIN CERTIFICATE") != 1 || !strings.Contains(chain, "web.test") {
		t.Errorf("beside a trusted certificate, the chain is\n%s", chain)
	}
	d.run(keytool + "-genkeypair -keyalg EC -alias mail -dname CN=mail.test")
	d.refuse(export+"keys.p12", "keytool -list -rfc -alias NAME")
	for _, alias := range []string{"web", "mail"} {
		d.write("chosen.pem", d.run(keytool+"-list -rfc -alias "+alias))
		WantText(t, exported("chosen.pem"), alias+".test")
	}
}
