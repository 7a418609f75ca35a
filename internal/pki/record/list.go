package record

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// Merge verifies that a list in DER is the CA's, and takes in its revocations and its number.
// A list that is already in the record, by its digest, has nothing to add.
func (c *CA) Merge(der []byte) error {
	if c.findList(der) != nil {
		return nil
	}
	list, err := format.ParseCRL(der)
	if err != nil {
		return err
	}
	if err := ca.Builtin().CheckOwnList(list, c.authority); err != nil {
		return err
	}
	for _, entry := range list.RevokedCertificateEntries {
		e := &Entry{Event: revoked, Serial: serialText(entry.SerialNumber), Time: entry.RevocationTime.UTC(), Reason: crl.Reason(entry.ReasonCode)}
		if slices.ContainsFunc(entry.Extensions, func(x pkix.Extension) bool { return !x.Id.Equal(oidReason) }) {
			e.DER = entry.Raw
		}
		c.add(e)
	}
	c.add(c.listEntry(list, 0)) // last, so that a list that was taken in part is taken again
	return c.commit()
}

func (r *Record) findList(der []byte) *Entry {
	sum := digest(der)
	if i := slices.IndexFunc(r.lists, func(e *Entry) bool { return e.SHA256 == sum }); i >= 0 {
		return r.lists[i]
	}
	return nil
}

func (c *CA) listEntry(list *x509.RevocationList, lifetime time.Duration) *Entry {
	e := &Entry{
		Event: listed, Serial: serialText(cmp.Or(list.Number, new(big.Int))), SHA256: digest(list.Raw), Time: list.ThisUpdate.UTC(),
		Until: list.NextUpdate.UTC(), Lifetime: int64(lifetime / time.Second), Left: ca.LeftAfter(c.Pair.PrivateKey, list.Signature),
	}
	if kept := ca.KeptExtensions(list); len(kept) > 0 {
		e.DER, _ = asn1.Marshal(kept) // they have just been parsed
	}
	return e
}

func (r *Record) lastNumber() *big.Int {
	last := new(big.Int)
	for _, e := range r.lists {
		if n := e.number(); n.Cmp(last) > 0 {
			last = n
		}
	}
	return last
}

// An Update says what a CA's next list is to add.
type Update struct {
	ca.CRLUpdate
	Names    []string // all of whose certificates are to be revoked
	Replaces []byte   // the list whose scope and lifetime to keep, which is merged; the last one if nil
	First    bool     // the CA is known to have revoked nothing before its record began
}

// An Outcome is a new list, and what the CA's keeper should know about it.
type Outcome struct {
	List    *x509.RevocationList // its entries have only Raw
	Found   []Certificate        // revoked for their name or their key
	Already []Certificate        // revoked before
	Unknown []string             // serial numbers of which the record has no certificate
	Spared  []Certificate        // still valid, with the key of one that was revoked
}

// List signs a list of all that the record has as revoked, after adding the update to that.
func (c *CA) List(update Update) (out Outcome, err error) {
	if update.Replaces != nil {
		if err := c.Merge(update.Replaces); err != nil {
			return out, err
		}
	}
	if !c.KnowsRevocations() && !update.First {
		return out, unknownRevocations(c.authority)
	}
	next, lifetime, err := c.nextList(update)
	if err != nil {
		return out, err
	}
	serials, err := ca.Builtin().SerialsToRevoke(update.CRLUpdate, c.authority, next)
	if err != nil {
		return out, err
	}
	named, err := c.named(update.Names)
	if err != nil {
		return out, err
	}
	for _, cert := range update.Revoke {
		c.add(certificateEntry(cert, c.Pair.PrivateKey, 0))
	}
	if err := c.prepare(); err != nil {
		return out, err
	}
	out = c.revoke(serials, named, update.Reason, next.ThisUpdate)
	entries := &x509.RevocationList{RevokedCertificateEntries: listEntries(c.revoked)}
	if out.List, err = ca.Builtin().SignList(next, entries, c.Pair); err != nil {
		return Outcome{}, err
	}
	c.add(c.listEntry(out.List, lifetime))
	if err := c.commit(); err != nil {
		return Outcome{}, err
	}
	return out, nil
}

// nextList returns a template without entries, and its lifetime.
func (c *CA) nextList(update Update) (*x509.RevocationList, time.Duration, error) {
	next := &x509.RevocationList{Number: new(big.Int).Add(c.lastNumber(), big.NewInt(1))}
	model := c.findList(update.Replaces)
	var last *x509.RevocationList
	var floor time.Time
	for _, e := range c.revoked {
		floor = ca.Latest(floor, e.Time)
	}
	if len(c.lists) > 0 {
		model = cmp.Or(model, c.lists[len(c.lists)-1])
		for _, e := range c.lists {
			floor = ca.Latest(floor, e.Time.Add(time.Second))
		}
		last, update.Validity = &x509.RevocationList{ThisUpdate: model.Time, NextUpdate: model.Until}, cmp.Or(update.Validity, model.lifetime())
		if model.DER != nil && !asn.Unmarshal(model.DER, &next.ExtraExtensions) {
			return nil, 0, fmt.Errorf("%s is damaged: the extensions of list %v cannot be read", c.Path, model.number())
		}
	}
	next.ThisUpdate, next.NextUpdate = ca.ListDates(last, floor, now(), update.Validity)
	return next, cmp.Or(update.Validity, next.NextUpdate.Sub(now())), nil
}

// named includes expired certificates, since those could still be renewed.
func (c *CA) named(names []string) (certs []*Entry, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	found := make(map[string]bool)
	for _, name := range names {
		found[foldName(name)] = false
	}
	own := keyID(c.authority.PublicKey)
	for _, e := range c.issued {
		matches := false
		for _, name := range append([]string{e.Subject, format.CommonName(e.Subject)}, e.Names...) {
			if _, wanted := found[foldName(name)]; wanted && name != "" && e.KeyID != own {
				found[foldName(name)], matches = true, true
			}
		}
		if matches {
			certs = append(certs, e)
		}
	}
	for _, name := range names {
		if !found[foldName(name)] {
			return nil, fmt.Errorf("%s has no certificate for %q", c.Path, name)
		}
	}
	return certs, nil
}

// foldName gives one spelling to the forms of a name. The path of a URI keeps its case.
func foldName(name string) string {
	if strings.Contains(name, "://") {
		return name
	}
	if strings.Contains(name, ":") {
		if ip, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil {
			return ip.Unmap().String()
		}
	}
	return strings.ToLower(strings.TrimSuffix(name, "."))
}

// revoke goes through all compromised keys each time. That covers those that a merged
// list has told of, and a command that was killed between two of its lines.
func (c *CA) revoke(serials []*big.Int, named []*Entry, reason crl.Reason, date time.Time) (out Outcome) {
	seen, keys := make(map[string]bool), make(map[string]bool)
	add := func(cert *Entry, reason crl.Reason) bool {
		if seen[cert.Serial] {
			return false
		}
		seen[cert.Serial], keys[cert.KeyID] = true, true
		e := &Entry{Event: revoked, Serial: cert.Serial, Time: date, Reason: reason}
		if earlier := c.revocation(cert.Serial); earlier != nil {
			e.Time = earlier.Time
		}
		isNew := c.add(e)
		if !isNew {
			out.Already = append(out.Already, c.describe(cert))
		}
		return isNew
	}
	for _, number := range serials {
		serial := serialText(number)
		if add(cmp.Or(c.bySerial[serial], &Entry{Serial: serial}), reason) && c.bySerial[serial] == nil {
			out.Unknown = append(out.Unknown, serial)
		}
	}
	for _, cert := range named {
		if add(cert, reason) {
			out.Found = append(out.Found, c.describe(cert))
		}
	}
	compromised := c.compromised()
	for _, cert := range c.issued {
		switch cause := compromised[cert.KeyID]; {
		case cert.Until.Before(date) || c.revocation(cert.Serial) != nil:
		case cause != nil:
			add(cert, cause.Reason)
			out.Found = append(out.Found, c.describe(cert))
		case keys[cert.KeyID]:
			out.Spared = append(out.Spared, c.describe(cert))
		}
	}
	return out
}
