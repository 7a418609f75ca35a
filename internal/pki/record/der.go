package record

import (
	"crypto/x509"
	"crypto/x509/pkix"
	stdasn1 "encoding/asn1"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
)

var oidReason = stdasn1.ObjectIdentifier{2, 5, 29, 21}

// listEntries returns revocations as a list has them (RFC 5280, Section 5.1.2.6), with
// only their Raw fields. crypto/x509 would take seconds to encode a long list.
func listEntries(revoked []*Entry) []x509.RevocationListEntry {
	entries := make([]x509.RevocationListEntry, len(revoked))
	extensions := map[crl.Reason][]byte{crl.Unspecified: nil}
	for i, e := range revoked {
		if e.DER != nil {
			entries[i].Raw = e.DER
			continue
		}
		if _, known := extensions[e.Reason]; !known {
			code, _ := stdasn1.Marshal(stdasn1.Enumerated(e.Reason)) // which cannot fail for these types
			extensions[e.Reason], _ = stdasn1.Marshal([]pkix.Extension{{Id: oidReason, Value: code}})
		}
		b := cryptobyte.NewBuilder(make([]byte, 0, 64))
		b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
			b.AddASN1BigInt(e.number())
			if date := e.Time.UTC(); date.Year() >= 1950 && date.Year() < 2050 {
				b.AddASN1UTCTime(date)
			} else {
				b.AddASN1GeneralizedTime(date)
			}
			b.AddBytes(extensions[e.Reason])
		})
		entries[i].Raw = b.BytesOrPanic() // RFC 3339 has no year that it refuses
	}
	return entries
}
