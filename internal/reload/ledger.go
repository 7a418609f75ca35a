package reload

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// A ledger chooses the revocation lists in force from all that the files have held,
// so that no change of the files lets a revoked peer back in.
//
// We often lack the certificate of the intermediate that has signed a list. Such a list
// is believed, since verification checks its signature in any case. It stays apart from its
// neighbours until a peer's chain has shown the key, so that a forged one can leave without a trace.
type ledger struct {
	set  *certpath.Set
	warn func(error)

	held    []*list // in the order of their arrival, within each series
	signers byName  // keys that have signed a list, under the list's name and key identifier
	series  map[seriesID]*series
	inForce []*x509.RevocationList
}

// byName holds CAs by their encoded subjects.
type byName map[string][]*x509.Certificate

// A list is one that is in the files, in force, or not yet known to be authentic.
type list struct {
	*x509.RevocationList
	signer  string // the encoded key, once that is known
	offered bool   // it is in the files now
	taken   bool   // it has been in force
}

func isOffered(l *list) bool { return l.offered }

func (l *list) faultf(text string, args ...any) error {
	return fmt.Errorf("the revocation list of %q %s", format.Name(l.RawIssuer), fmt.Sprintf(text, args...))
}

// settle takes the lists that are in the files now, and returns why it does not use some.
// It may be called at every look, since it touches no entry unless something has changed.
func (d *ledger) settle(offered []*x509.RevocationList, cas byName, now time.Time) (faults []error) {
	d.receive(offered)
	d.findSigners(cas)

	var order []seriesID
	members := make(map[seriesID][]*list)
	damaged, strange := make(map[string]bool), make(map[string]bool) // names on offered lists without a known signer
	join := func(l *list) {
		id := l.seriesID()
		if members[id] == nil {
			order = append(order, id)
		}
		members[id] = append(members[id], l)
	}
	var exposed []*list // in force until their keys were known
	for _, l := range d.held {
		name, err := string(l.RawIssuer), d.refute(l, cas)
		if l.offered && l.signer == "" {
			strange[name], damaged[name] = true, damaged[name] || err != nil
		}
		if err == nil {
			join(l)
		} else if l.taken {
			exposed = append(exposed, l)
		}
		if err != nil && l.offered {
			faults = append(faults, err)
		}
	}
	for _, l := range exposed {
		if members[l.seriesID()] == nil { // to drop it would turn its CA's check off
			join(l)
		}
	}

	d.held, d.inForce = nil, nil
	for _, id := range order {
		if d.series[id] == nil {
			d.series[id] = &series{remembered: make(revocations)}
			// Lists without a key identifier have been apart until their signer was found.
			if earlier := d.series[seriesID{id.issuer, "", id.scope}]; earlier != nil {
				maps.Copy(d.series[id].remembered, earlier.remembered)
				earlier.inForce, earlier.from = nil, nil
			}
		}
		s := d.series[id]
		lists, fault := rank(members[id], now)
		first := lists[0]
		withdrawn := s.withdrawn && !first.offered
		switch {
		case withdrawn || slices.ContainsFunc(lists, isOffered) || damaged[id.issuer]:
		case strange[id.issuer] && slices.ContainsFunc(cas[id.issuer], first.signedBy):
			fault = first.faultf("has given way to one that is signed by another key than that CA's; if that is meant, restart")
		default:
			withdrawn = true
			d.warn(first.faultf("has been taken away, so what that CA has issued is refused"))
		}
		if fault != nil {
			faults = append(faults, fault)
		}
		lists = s.shed(lists)
		d.held = append(d.held, lists...)
		d.inForce = append(d.inForce, s.combine(lists, withdrawn))
	}
	return faults
}

// receive marks the lists that are offered. It puts the values that it holds in the
// place of equal ones, because the work of verifying and indexing a list stays with its value.
func (d *ledger) receive(offered []*x509.RevocationList) {
	bySignature := make(map[string]*list)
	for _, l := range d.held {
		l.offered, bySignature[string(l.Signature)] = false, l
	}
	for i, crl := range offered {
		l := bySignature[string(crl.Signature)]
		if l == nil || l.RevocationList != crl && !bytes.Equal(l.Raw, crl.Raw) {
			l = &list{RevocationList: crl}
			d.held, bySignature[string(crl.Signature)] = append(d.held, l), l
		}
		l.offered, offered[i] = true, l.RevocationList
	}
}

// findSigners tries the keys of our CAs, and those that verified chains have brought to
// the lists in force. A peer's key counts only once it has signed a list of ours.
func (d *ledger) findSigners(cas byName) {
	shown := make(byName)
	for _, l := range d.inForce {
		shown[string(l.RawIssuer)] = append(shown[string(l.RawIssuer)], crl.KeysTried(l)...)
	}
	for _, l := range d.held {
		if l.signer != "" {
			continue
		}
		name := string(l.RawIssuer)
		keys := slices.Concat(cas[name], d.signers[name], shown[name])
		i := slices.IndexFunc(keys, func(ca *x509.Certificate) bool { return d.set.CheckCRLSignature(l.RevocationList, ca) == nil })
		if i < 0 {
			continue
		}
		l.signer = string(keys[i].RawSubjectPublicKeyInfo)
		if !slices.ContainsFunc(d.signers[name], l.signedBy) {
			d.signers[name] = append(d.signers[name], &x509.Certificate{RawSubjectPublicKeyInfo: []byte(l.signer), SubjectKeyId: bytes.Clone(l.AuthorityKeyId)})
		}
	}
}

func (l *list) signedBy(ca *x509.Certificate) bool {
	return l.signer == string(ca.RawSubjectPublicKeyInfo)
}

// refute returns an error if a list claims to be from a key that we know, and is not.
func (d *ledger) refute(l *list, cas byName) error {
	if l.signer != "" {
		return nil
	}
	for _, ca := range slices.Concat(cas[string(l.RawIssuer)], d.signers[string(l.RawIssuer)]) {
		// An identifier that is absent fits any certificate, but a key that we know without one vouches for no other.
		if bytes.Equal(l.AuthorityKeyId, ca.SubjectKeyId) || ca.Raw != nil && min(len(l.AuthorityKeyId), len(ca.SubjectKeyId)) == 0 {
			return d.set.CheckCRLSignature(l.RevocationList, ca)
		}
	}
	return nil
}
