// Package settings works out what a tls.Config and our options ask of one
// connection, and refuses what cannot be honoured.
package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// Options is what tlsext's options set. It does not change once built.
type Options struct {
	Groups    []hybrid.Group    // nil unless named
	KeyShares []tls.CurveID     // nil unless named
	Schemes   []sig.Scheme      // nil unless named
	Suites    []*keysched.Suite // nil unless named
	PKI       *certpath.Set     // nil unless there are plug-ins
	Policy    judge.Policy
	Observers []func(report.Report)

	HelloSize int           // to which a client pads its first hello on QUIC
	Announced *Announcement // nil unless CAs are announced
	Anchors   Anchors

	ECHFlightSize int // the least to which a server pads its flight under Encrypted Client Hello

	CRLs        []*x509.RevocationList
	CRLSources  []func() []*x509.RevocationList
	RequireCRLs bool
	PartialCRLs bool
	Allow       judge.Names

	// Files, if set, gives the roots and lists of the moment. Nil roots leave the config's.
	Files func() (roots *x509.CertPool, crls []*x509.RevocationList)

	// These are the operator's, of whom an Exempt connection takes no notice.
	Exempt   bool
	Rules    []Rules
	Logs     []func(report.Report)              // which hear before the observers
	Announce func(*x509.CertPool) *Announcement // for the config's roots, unless Announced is set

	// These need a patched standard library.
	Pools       Pools
	OffersOlder bool // a client's hello offers earlier versions too, so it never dials again

	Leniency

	Err error // of the options that were invalid
}

// Fail records err, if there is one.
func (o *Options) Fail(err error) { o.Err = errors.Join(o.Err, err) }

// Set returns every scheme that certificates may use.
func (o *Options) Set() *certpath.Set {
	if o.PKI != nil {
		return o.PKI
	}
	return certpath.Builtin()
}

// ExplainRefusedShare adds what the named groups can say about a server's illegal_parameter alert.
func (o *Options) ExplainRefusedShare(err error) error {
	for _, g := range o.Groups {
		if kem, ok := g.KEM.(hybrid.RefusalExplainer); ok {
			err = fmt.Errorf("%w (%s)", err, kem.ExplainRefusal())
		}
	}
	return err
}

// CheckGroups returns an error if groups cannot stand in a hello.
func CheckGroups(groups []hybrid.Group) error {
	if len(groups) == 0 {
		return errors.New("tls: the list of groups is empty")
	}
	for i, g := range groups {
		if g.ID == 0 || g.Name == "" || g.KEM == nil {
			return fmt.Errorf("tls: group %d of the list (%q) needs an ID, a name and a KEM", i, g.Name)
		}
		const limit = 1<<16 - 1
		if a, b := g.KEM.PublicKeySize(), g.KEM.CiphertextSize(); min(a, b) < 1 || max(a, b) > limit {
			return fmt.Errorf("tls: group %s has shares of %d and %d bytes, outside TLS's range of 1 to %d", g.Name, a, b, limit)
		}
		if other := FindGroup(groups[:i], g.ID); other != nil {
			return fmt.Errorf("tls: groups %s and %s have the same code point %#04x", other.Name, g.Name, uint16(g.ID))
		}
	}
	return nil
}

// CheckSchemes returns an error if schemes cannot stand in a hello.
func CheckSchemes(schemes []sig.Scheme) error {
	if len(schemes) == 0 || slices.Contains(schemes, nil) {
		return errors.New("tls: the list of signature schemes is empty or has a nil entry")
	}
	for i, s := range schemes {
		if sig.CAOnly(s) {
			return fmt.Errorf("tls: signature scheme %s is for CAs only, and cannot sign a handshake", s.Name())
		}
		if s.CodePoint() == 0 {
			return fmt.Errorf("tls: signature scheme %s has no code point", s.Name())
		}
		if other := FindScheme(schemes[:i], s.CodePoint()); other != nil {
			return fmt.Errorf("tls: signature schemes %s and %s have the same code point %#04x", other.Name(), s.Name(), uint16(s.CodePoint()))
		}
	}
	return nil
}

// MaxQUICHello is how much handshake data quic-go holds behind a missing packet.
const MaxQUICHello = 16 << 10

// CheckHelloSize returns an error if a hello cannot be padded to size.
func CheckHelloSize(size int) error {
	if size < 0 || size > MaxQUICHello {
		return fmt.Errorf("tls: the hello's size is %d bytes, outside the range of 0 to %d that quic-go takes", size, MaxQUICHello)
	}
	return nil
}

// FindGroup returns the group with the given code point, or nil.
func FindGroup(groups []hybrid.Group, id tls.CurveID) *hybrid.Group {
	for i := range groups {
		if groups[i].ID == id {
			return &groups[i]
		}
	}
	return nil
}

// FindScheme returns the scheme with the given code point, or nil.
func FindScheme(schemes []sig.Scheme, code tls.SignatureScheme) sig.Scheme {
	for _, s := range schemes {
		if s.CodePoint() == code {
			return s
		}
	}
	return nil
}

// PostQuantum reports whether g counts as post-quantum.
func PostQuantum(g hybrid.Group) bool { return g.Class == hybrid.PostQuantum }

// Filter returns the elements for which keep is true, in a new slice.
func Filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return !keep(v) })
}
