package tlsext

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// An Option sets what a tls.Config cannot express. An invalid one is an error
// from Listen or Dial, or else from the first Accept or Handshake.
type Option func(*settings.Options)

type options = settings.Options

// WithGroups names the key-exchange groups, most preferred first. They replace
// the defaults, kex.Default, and the config's CurvePreferences.
//
// A server takes a post-quantum group before any other, even if that costs a
// retry. Among the rest it takes the first for which the client sent a key share.
func WithGroups(groups ...hybrid.Group) Option {
	groups, err := slices.Clone(groups), settings.CheckGroups(groups)
	return func(o *options) {
		o.Groups = groups
		o.Fail(err)
	}
}

// WithKeyShares names the groups for which a client's first hello has a key. By
// default they are the first group, X25519 if it is in use, and whichever group
// the same server last asked this config for. Any other choice by the server costs a round trip.
func WithKeyShares(groups ...hybrid.Group) Option {
	ids := make([]tls.CurveID, len(groups))
	for i, group := range groups {
		ids[i] = group.ID
	}
	return func(o *options) { o.KeyShares = ids }
}

// WithSchemes names the signature schemes with which either side may sign the
// handshake, most preferred first. They replace [DefaultSchemes]. Certificates
// may be signed with any of them, and with any scheme that is built in.
func WithSchemes(schemes ...sig.Scheme) Option {
	if err := settings.CheckSchemes(schemes); err != nil {
		return func(o *options) { o.Fail(err) }
	}
	schemes = slices.Clone(schemes)
	var set *certpath.Set
	builtin := certpath.Builtin().Schemes()
	if plugIns := settings.Filter(schemes, func(s sig.Scheme) bool { return !slices.Contains(builtin, s) }); len(plugIns) > 0 {
		set = certpath.With(plugIns...)
	}
	return func(o *options) { o.Schemes, o.PKI = schemes, set }
}

// DefaultSchemes returns the schemes that are accepted when none is named: those
// of crypto/tls, ML-DSA, and Falcon with its hybrids. A side that trusts only
// the system's roots leaves out Falcon, and before Go 1.27 also ML-DSA.
func DefaultSchemes() []sig.Scheme { return slices.Clone(settings.DefaultSchemes()) }

// WithSuites names the cipher suites of TLS 1.3, most preferred first. They replace
// ciphers.Default. Those of earlier versions stay the config's to choose.
// A suite that is not built in is an error on QUIC, and never meets CNSA 2.0.
func WithSuites(suites ...ciphers.Suite) Option {
	checked, err := settings.NewSuites(suites)
	return func(o *options) {
		o.Suites = checked
		o.Fail(err)
	}
}

// WithCipherSuites is [WithSuites] for built-in suites by their code points, such as tls.TLS_AES_256_GCM_SHA384.
func WithCipherSuites(ids ...uint16) Option {
	var suites []ciphers.Suite
	for i, id := range ids {
		if suite := keysched.SuiteByID(id); suite == nil {
			err := fmt.Errorf("tls: %s is not a cipher suite of TLS 1.3 that is built in", tls.CipherSuiteName(id))
			return func(o *options) { o.Fail(err) }
		} else if !slices.Contains(ids[:i], id) {
			suites = append(suites, suite.Suite)
		}
	}
	return WithSuites(suites...)
}

// WithHelloSize pads a client's first hello on QUIC to size bytes, at most 16,384.
// A server may send three times as much before it must wait for an answer, so a third
// of its flight saves a round trip. Without this option a client pads only for a
// server that it has had to wait for, and a size of 1 turns that off. TCP has no
// such limit, and is never padded.
func WithHelloSize(size int) Option {
	return func(o *options) {
		o.HelloSize = size
		o.Fail(settings.CheckHelloSize(size))
	}
}

// WithECHFlightSize has a server pad its flight under Encrypted Client Hello to at least size bytes, at most 61,440.
// A server finds the right size for its config's Certificates by itself. Give one if sites get their chains from
// a callback, or are spread over several servers: the largest chain and its signature, and 2,048 for the rest.
func WithECHFlightSize(size int) Option {
	return func(o *options) {
		if o.ECHFlightSize = size; size < 0 || size > settings.MaxQUICPadding {
			o.Fail(fmt.Errorf("tls: the flight's size is %d bytes, outside the range of 0 to %d", size, settings.MaxQUICPadding))
		}
	}
}

// WithAnnouncedCAs tells the peer of roots that we trust, and of intermediates under
// them. The peer can then choose a chain from one of those CAs. If it runs hybridtls,
// it also leaves their certificates out, and we put them back before we verify the
// chain. Announcing a CA does not make it trusted.
//
// A client's list can be read by anyone on the path, unless it uses Encrypted Client Hello.
func WithAnnouncedCAs(cas ...*x509.Certificate) Option {
	announcement, err := settings.Announce(cas)
	return func(o *options) {
		o.Announced = announcement
		o.Fail(err)
	}
}

// WithCRLs checks the peer's verified chain against revocation lists, on
// resumption too. See pki.VerifyOptions for what a list must satisfy. A config
// that asks for a chain and does not verify it is then an error.
func WithCRLs(crls ...*x509.RevocationList) Option {
	return func(o *options) {
		if slices.Contains(crls, nil) {
			o.Fail(errors.New("tls: a revocation list is nil"))
		}
		o.CRLs = append(o.CRLs, crls...)
	}
}

// WithCRLSource is [WithCRLs] for lists that are replaced while a program runs.
// source is called for every chain, concurrently, so it must be quick. It should
// return the same lists until they are replaced: what we have learnt about a list
// is kept for as long as that lives. A handshake fails if source returns none.
func WithCRLSource(source func() []*x509.RevocationList) Option {
	return func(o *options) {
		if source == nil {
			o.Fail(errors.New("tls: the source of revocation lists is nil"))
			return
		}
		o.CRLSources = append(o.CRLSources, source)
	}
}

// WithPartialCRLs lets a certificate pass that none of the lists covers. Without
// it, once there is any list, every certificate below the root needs a current one.
func WithPartialCRLs() Option {
	return func(o *options) { o.PartialCRLs = true }
}

// WithRequiredCRLs makes it an error to have no revocation list at all.
func WithRequiredCRLs() Option {
	return func(o *options) { o.RequireCRLs = true }
}

// A Report is the record of one handshake.
type Report = report.Report

// WithObserver has observe called once for each handshake, failed ones too,
// before the handshake returns. Calls for different connections may be
// concurrent. Several observers are called in order.
func WithObserver(observe func(Report)) Option {
	return func(o *options) {
		if observe == nil {
			o.Fail(errors.New("tls: the observer is nil"))
			return
		}
		o.Observers = append(o.Observers, observe)
	}
}

// ReportOf returns the report behind a state that came from this module, such
// as an http.Request's TLS field. It returns false for any other state.
func ReportOf(state *tls.ConnectionState) (Report, bool) {
	if o := outcome.Of(state); o != nil {
		return o.Report(), true
	}
	return Report{}, false
}
