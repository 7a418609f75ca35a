package reload

import (
	"cmp"
	"crypto/x509"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
)

// A seriesID names the lists that succeed each other: those of one key and scope (RFC 5280, Section 5.2.3).
type seriesID struct{ issuer, key, scope string }

func (l *list) seriesID() seriesID {
	const issuingDistributionPoint = "2.5.29.28"
	id := seriesID{issuer: string(l.RawIssuer), key: cmp.Or(string(l.AuthorityKeyId), l.signer)}
	for _, e := range l.Extensions {
		if e.Id.String() == issuingDistributionPoint {
			id.scope = string(e.Value)
		}
	}
	return id
}

// A series puts one list in force, with the revocations of all the others.
type series struct {
	remembered revocations // of lists that are no longer held

	inForce   *x509.RevocationList
	from      []*list // of which that was made
	withdrawn bool
}

// number puts a list without one below all that have one.
func (l *list) number() *big.Int { return cmp.Or(l.Number, big.NewInt(-1)) }

func (l *list) unusable() error {
	return crl.Check([]*x509.RevocationList{l.RevocationList}, l.ThisUpdate)
}

func (l *list) works(now time.Time) bool {
	return crl.Check([]*x509.RevocationList{l.RevocationList}, now) == nil
}

// rank puts the list to use first, and the others behind it with the newest first. That list is
// the newest that works or has been in force. If there is none, the newest stands, and verification
// refuses its CA's certificates. The error says why the newest in the files is not the one.
func rank(lists []*list, now time.Time) ([]*list, error) {
	slices.SortStableFunc(lists, func(a, b *list) int {
		return cmp.Or(b.number().Cmp(a.number()), b.ThisUpdate.Compare(a.ThisUpdate), count(b.offered)-count(a.offered))
	})
	i := max(0, slices.IndexFunc(lists, func(l *list) bool { return l.taken || l.offered && l.works(now) }))
	first := lists[i]
	first.taken = first.taken || first.works(now)
	var fault error
	switch j := slices.IndexFunc(lists, isOffered); {
	case j < 0 || j == i:
	case j > i:
		fault = lists[j].faultf("is older than the one in force: it %s, and that one %s", lists[j].age(), first.age())
	default:
		fault = cmp.Or(lists[j].unusable(), lists[j].faultf("is not current: it runs from %s to %s", stamp(lists[j].ThisUpdate), stamp(lists[j].NextUpdate)))
	}
	return slices.Insert(slices.Delete(lists, i, i+1), 0, first), fault
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (l *list) age() string {
	if l.Number == nil {
		return "has no number and is of " + stamp(l.ThisUpdate)
	}
	return "is number " + l.Number.String() + " of " + stamp(l.ThisUpdate)
}

// maxUnproven bounds the earlier lists of a series that are held until their signer is known.
const maxUnproven = 3

// shed lets go of the ranked lists that are of no more use, and remembers what they revoke.
func (s *series) shed(lists []*list) []*list {
	kept, unproven := lists[:1:1], 0
	for _, l := range lists[1:] {
		switch {
		case l.offered:
			kept = append(kept, l)
		case l.signer == "" && unproven < maxUnproven:
			kept, unproven = append(kept, l), unproven+1
		default:
			// Only a list that is sure to be remembered in its turn can speak for another.
			var except []x509.RevocationListEntry
			if first := lists[0]; first.signer != "" && first.taken {
				except = first.RevokedCertificateEntries
			}
			s.remembered.add(l, except)
			s.from = nil
		}
	}
	return kept
}

// combine returns the first list, or a copy that has the other revocations too.
// The copy's signature holds, because it is checked on the encoding.
func (s *series) combine(lists []*list, withdrawn bool) *x509.RevocationList {
	if slices.Equal(lists, s.from) && withdrawn == s.withdrawn {
		return s.inForce
	}
	s.from, s.withdrawn, s.inForce = slices.Clone(lists), withdrawn, lists[0].RevocationList
	more := maps.Clone(s.remembered)
	for _, l := range lists[1:] {
		more.add(l, lists[0].RevokedCertificateEntries)
	}
	if len(more) > 0 {
		s.inForce = new(*s.inForce)
		s.inForce.RevokedCertificateEntries = slices.AppendSeq(slices.Clip(s.inForce.RevokedCertificateEntries), maps.Values(more))
	}
	if withdrawn {
		s.inForce = crl.Withdraw(s.inForce)
	}
	return s.inForce
}

// revocations are entries by their serial numbers. They keep no list's memory alive.
type revocations map[string]x509.RevocationListEntry

// add takes the entries of l with some exceptions. Those of a list that cannot be
// honoured may be about another CA, or may lift a hold, and are left out.
func (r revocations) add(l *list, except []x509.RevocationListEntry) {
	if len(l.RevokedCertificateEntries) == 0 || l.unusable() != nil {
		return
	}
	known := make(map[string]bool, len(except))
	for _, e := range except {
		known[e.SerialNumber.Text(16)] = true
	}
	for _, e := range l.RevokedCertificateEntries {
		if serial := e.SerialNumber.Text(16); !known[serial] {
			r[serial] = x509.RevocationListEntry{SerialNumber: e.SerialNumber, RevocationTime: e.RevocationTime, ReasonCode: e.ReasonCode}
		}
	}
}
