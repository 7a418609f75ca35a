package settings

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/cipher"
	"crypto/tls"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/report"
)

// NewSuites returns the engine's form of the suites, or an error if they cannot stand in a hello.
func NewSuites(named []ciphers.Suite) (suites []*keysched.Suite, err error) {
	if len(named) == 0 {
		return nil, errors.New("tls: the list of cipher suites is empty")
	}
	for i, s := range named {
		if other := slices.IndexFunc(named[:i], func(o ciphers.Suite) bool { return clashes(s, o.ID, o.Name) }); other >= 0 {
			return nil, fmt.Errorf("tls: cipher suites %s and %s have the same name or code point", named[other], s)
		}
		suite := keysched.SuiteByID(s.ID)
		if suite == nil || !equalSuites(s, suite.Suite) {
			if suite, err = plugIn(s); err != nil {
				return nil, fmt.Errorf("tls: cipher suite %q: %w", s.Name, err)
			}
		}
		suites = append(suites, suite)
	}
	return suites, nil
}

func clashes(s ciphers.Suite, id uint16, name string) bool {
	return s.ID == id || strings.EqualFold(s.Name, name)
}

// equalSuites tells functions apart by their code, which is exact for the built-in ones, since they are no closures.
func equalSuites(a, b ciphers.Suite) bool {
	return a.ID == b.ID && a.Name == b.Name && a.Hash == b.Hash && a.KeySize == b.KeySize && a.RecordLimit == b.RecordLimit &&
		reflect.ValueOf(a.NewAEAD).Pointer() == reflect.ValueOf(b.NewAEAD).Pointer()
}

// plugIn refuses the suites of earlier versions too, because one hello may offer those.
func plugIn(s ciphers.Suite) (*keysched.Suite, error) {
	const renegotiationSignal, minKeySize = 0x00FF, 16
	isGREASE := s.ID&0x0F0F == 0x0A0A && s.ID>>8 == s.ID&0xFF // RFC 8701
	for _, known := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
		if clashes(s, known.ID, known.Name) {
			return nil, fmt.Errorf("a plug-in cannot take the name or the code point of the built-in %s", known.Name)
		}
	}
	switch {
	case s.ID == 0 || s.Name == "" || s.NewAEAD == nil:
		return nil, errors.New("it needs an ID, a name and NewAEAD")
	case s.ID == renegotiationSignal || s.ID == tls.TLS_FALLBACK_SCSV || isGREASE:
		return nil, fmt.Errorf("the code point %#04x is reserved", s.ID)
	case s.Hash != crypto.SHA256 && s.Hash != crypto.SHA384:
		return nil, fmt.Errorf("its hash is %v, want SHA-256 or SHA-384", s.Hash)
	case s.KeySize < minKeySize || s.KeySize > s.Hash.Size():
		return nil, fmt.Errorf("its key is %d bytes, outside the range of %d to %d", s.KeySize, minKeySize, s.Hash.Size())
	}
	// The record layer overwrites a key once it has the AEAD, and a plug-in may keep the slice.
	newAEAD := s.NewAEAD
	s.NewAEAD = func(key []byte) (cipher.AEAD, error) { return newAEAD(bytes.Clone(key)) }
	suite := keysched.NewSuite(s)
	return suite, record.Check(suite)
}

// KnownSuite returns the named or built-in suite of TLS 1.3 with the given code point, or nil.
func (o *Options) KnownSuite(id uint16) *keysched.Suite {
	return cmp.Or(keysched.Find(o.Suites, id), keysched.SuiteByID(id))
}

// SuiteName returns the name of any code point.
func (o *Options) SuiteName(id uint16) string {
	if s := o.KnownSuite(id); s != nil {
		return s.Name
	}
	return tls.CipherSuiteName(id)
}

// ErrTCPOnly is wrapped by the error for a suite that quic-go lacks.
var ErrTCPOnly = errors.New("works only on TCP, because quic-go protects packets by itself")

// checkSuitesForQUIC must pass before a handshake starts: quic-go panics at a suite that it lacks.
func (o *Options) checkSuitesForQUIC() error {
	for _, s := range o.Suites {
		if keysched.SuiteByID(s.ID) == nil {
			return fmt.Errorf("tls: the cipher suite %s %w", s.Name, ErrTCPOnly)
		}
	}
	return nil
}

func (s *Settings) suitesInUse() ([]*keysched.Suite, error) {
	if s.Policy < judge.RequireCNSA2 {
		return s.Options.Suites, nil
	}
	only := keysched.SuiteByID(judge.CNSA2Suite)
	if s.Options.Suites != nil && !slices.Contains(s.Options.Suites, only) {
		return nil, RefuseKeyExchange(report.NotCNSA2)
	}
	return []*keysched.Suite{only}, nil
}

// LimitsSuites reports whether the options or the policy choose the cipher suites of TLS 1.3.
func (s *Settings) LimitsSuites() bool { return s.suites != nil }

// Suites returns those in use, most preferred first. See [keysched.Suites] for the default order.
func (s *Settings) Suites(peerPrefersChaCha bool) []*keysched.Suite {
	if s.LimitsSuites() {
		return s.suites
	}
	return keysched.Suites(peerPrefersChaCha)
}

// Suite returns the suite of TLS 1.3 with that code point if it is in use, and otherwise nil.
func (s *Settings) Suite(id uint16) *keysched.Suite { return keysched.Find(s.Suites(false), id) }
