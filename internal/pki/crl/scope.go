package crl

import (
	"crypto/x509"
	stdasn1 "encoding/asn1"
	"errors"
	"slices"
	"sync"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

var (
	OIDIssuerAltName            = stdasn1.ObjectIdentifier{2, 5, 29, 18}
	oidIssuingDistributionPoint = stdasn1.ObjectIdentifier{2, 5, 29, 28}
	OIDDistributionPoints       = stdasn1.ObjectIdentifier{2, 5, 29, 31}
)

// Coverage is a set of ReasonFlags (RFC 5280, Section 4.2.1.13), in which flag n is 1<<n.
type Coverage uint16

// Full runs from keyCompromise to aACompromise. Flag 0 is unused.
const Full Coverage = 0x1fe

// A scope is what a list's issuing distribution point limits it to (Section 5.2.5).
type scope struct {
	distributionPoint      // with no names if the list is for every point
	leaves, cas       bool // the kinds of certificate that it covers
}

var fullScope = scope{distributionPoint{reasons: Full}, true, true}

type distributionPoint struct {
	names   []string // each the DER of a GeneralName
	reasons Coverage
}

// covers returns the reasons for which a list of this scope would name cert,
// had it been revoked (Section 6.3.3, steps b and d).
func (s scope) covers(cert *x509.Certificate, points func() []distributionPoint) (covered Coverage) {
	if cert.IsCA && !s.cas || !cert.IsCA && !s.leaves {
		return 0
	}
	if s.names == nil {
		return s.reasons
	}
	for _, point := range points() {
		if slices.ContainsFunc(point.names, func(name string) bool { _, found := slices.BinarySearch(s.names, name); return found }) {
			covered |= point.reasons & s.reasons
		}
	}
	return covered
}

// Covers reports whether the list would name cert for any reason.
func (x *Index) Covers(cert *x509.Certificate) bool {
	return x.scope.covers(cert, distributionPoints(cert)) != 0
}

// The tags of the fields of an IssuingDistributionPoint and a DistributionPoint.
var (
	pointNameTag = asn1.Tag(0).Constructed().ContextSpecific()

	onlyUserCertsTag      = asn1.Tag(1).ContextSpecific()
	onlyCACertsTag        = asn1.Tag(2).ContextSpecific()
	onlySomeReasonsTag    = asn1.Tag(3).ContextSpecific()
	indirectTag           = asn1.Tag(4).ContextSpecific()
	onlyAttributeCertsTag = asn1.Tag(5).ContextSpecific()

	pointReasonsTag = asn1.Tag(1).ContextSpecific()

	fullNameTag      = asn1.Tag(0).Constructed().ContextSpecific()
	relativeNameTag  = asn1.Tag(1).Constructed().ContextSpecific()
	directoryNameTag = asn1.Tag(4).Constructed().ContextSpecific()
)

func parseScope(der, issuer []byte) (scope, error) {
	s, f := fullScope, asn.Fields(der)
	ok := f != nil
	for _, field := range f {
		isTrue := string(field.Content()) != "\x00"
		switch field.Tag() {
		case pointNameTag:
			s.names = pointNames(field, issuer)
			slices.Sort(s.names)
			ok = ok && s.names != nil
		case onlyUserCertsTag:
			s.cas = s.cas && !isTrue
		case onlyCACertsTag:
			s.leaves = s.leaves && !isTrue
		case onlySomeReasonsTag:
			s.reasons = parseReasons(field)
		case indirectTag, onlyAttributeCertsTag: // we support neither, so they cover nothing
			s.leaves, s.cas = s.leaves && !isTrue, s.cas && !isTrue
		default:
			ok = false
		}
	}
	if !ok {
		return scope{}, errors.New("malformed issuing distribution point")
	}
	return s, nil
}

// distributionPoints returns a function that gives the points at which cert's
// issuer publishes lists for it. Most lists name none, so they are read on demand.
func distributionPoints(cert *x509.Certificate) func() []distributionPoint {
	return sync.OnceValue(func() (points []distributionPoint) {
		// The issuer's own names always count as one (the end of Section 6.3.3).
		implied := distributionPoint{[]string{string(asn.Encode(directoryNameTag, cert.RawIssuer))}, Full}
		for _, e := range cert.Extensions {
			switch {
			case e.Id.Equal(OIDIssuerAltName):
				implied.names = append(implied.names, generalNames(e.Value)...)
			case e.Id.Equal(OIDDistributionPoints):
				for _, der := range asn.Children(e.Value) {
					points = append(points, parsePoint(der, cert.RawIssuer))
				}
			}
		}
		return append(points, implied)
	})
}

// parsePoint returns a point that matches nothing if der is malformed, or
// has a cRLIssuer and so calls for an indirect list.
func parsePoint(der asn.Element, issuer []byte) distributionPoint {
	point := distributionPoint{reasons: Full}
	for _, field := range asn.Fields(der) {
		switch field.Tag() {
		case pointNameTag:
			point.names = pointNames(field, issuer)
		case pointReasonsTag:
			point.reasons = parseReasons(field)
		default:
			return distributionPoint{}
		}
	}
	return point
}

// pointNames returns the names in a DistributionPointName, or nil if it is malformed.
func pointNames(field asn.Element, issuer []byte) []string {
	switch choice := asn.Children(field); {
	case asn.Begins(choice, fullNameTag):
		return generalNames(choice[0])
	case asn.Begins(choice, relativeNameTag):
		name := asn.Encode(asn1.SEQUENCE, asn.Element(issuer).Content(), asn.Encode(asn1.SET, choice[0].Content()))
		return []string{string(asn.Encode(directoryNameTag, name))}
	}
	return nil
}

func generalNames(list asn.Element) (names []string) {
	for _, name := range asn.Children(list) {
		names = append(names, string(name))
	}
	return names
}

// parseReasons reads ReasonFlags under an implicit tag. Malformed ones are the empty set.
func parseReasons(field asn.Element) (set Coverage) {
	var flags stdasn1.BitString
	if in := cryptobyte.String(asn.Encode(asn1.BIT_STRING, field.Content())); !in.ReadASN1BitString(&flags) {
		return 0
	}
	for n := range 16 {
		set |= Coverage(flags.At(n)) << n
	}
	return set & Full
}
