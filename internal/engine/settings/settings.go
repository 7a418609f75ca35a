package settings

import (
	"crypto/fips140"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/stdtls/tlsfield"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// An Endpoint is our side of a connection, as far as it is known before a
// config is in force. A server's GetConfigForClient may have yet to choose one.
type Endpoint struct {
	Options  *Options
	IsClient bool
	QUIC     bool

	// Origin is the caller's own config. It owns what outlasts a connection.
	Origin *tls.Config

	// Host is the name for which a client verifies the server's certificate.
	Host string

	ruling *Ruling // see [Endpoint.On]
}

// Settings is what governs one handshake. It never changes.
type Settings struct {
	Endpoint

	Config      *tls.Config    // Origin, or one that quic-go or GetConfigForClient gave us
	Policy      judge.Policy   // see [Endpoint.Required]
	Groups      []hybrid.Group // those in use, most preferred first
	PeerSchemes []sig.Scheme   // those that the peer may sign the handshake with

	Announced *Announcement  // nil unless we announce CAs
	ECH       *sealed.Target // nil unless a client encrypts its hello

	suites []*keysched.Suite // nil if all are in use

	// ClassicalRoots is set if the peer should prefer a chain that has only classical signatures.
	ClassicalRoots bool
}

// Check returns the error that no config could cure.
func (e Endpoint) Check() error {
	if fips140.Enabled() {
		return errors.New("tls: hybridtls is not a validated module and does not run in FIPS 140 mode")
	}
	if e.Options.Err != nil {
		return e.Options.Err
	}
	if e.QUIC {
		if err := e.Options.checkSuitesForQUIC(); err != nil {
			return err
		}
	}
	return tlsfield.Check()
}

// Resolve returns the settings that config and the options amount to. It fails
// if no handshake could honour both.
func (e Endpoint) Resolve(config *tls.Config) (*Settings, error) {
	err := e.Check()
	if err != nil {
		return nil, err
	}
	e.ruling = e.Ruled()
	s := &Settings{Endpoint: e, Config: config, Policy: e.Required()}
	if err := s.checkConfig(); err != nil {
		return nil, err
	}
	if s.Groups, err = s.groupsInUse(); err != nil {
		return nil, err
	}
	if s.PeerSchemes, err = s.schemesForPeer(); err != nil {
		return nil, err
	}
	if s.suites, err = s.suitesInUse(); err != nil {
		return nil, err
	}
	if s.ECH, err = s.resolveECH(); err != nil {
		return nil, err
	}
	s.Announced = s.Options.Announced
	if s.Announced == nil && s.Options.Announce != nil && s.ExpectsCertificate() && s.Verifies() {
		s.Announced = s.Options.Announce(s.Roots())
	}
	s.ClassicalRoots = s.Options.Schemes == nil && s.Policy < judge.RequireAll && s.ExpectsCertificate() && s.trustsOnlyClassical()
	if err := s.checkVerification(); err != nil {
		return nil, err
	}
	return s, nil
}

// trustsOnlyClassical reports whether a post-quantum chain is likely to fail, although we could check its signatures.
func (s *Settings) trustsOnlyClassical() bool {
	switch {
	case s.Ruled().hasClassicalRoots():
		return true
	case !s.Options.FitChainsToRoots:
		return false
	case s.Roots() != nil && (s.Verifies() || !s.Ruled().HasRoots()):
		return !s.Options.Pools.HasPostQuantumRoot(s.Roots())
	}
	return s.VerifiesInCallback() && !s.Ruled().HasRoots() // against roots that we cannot see
}

func (s *Settings) checkConfig() error {
	low, high := s.Config.MinVersion, s.Config.MaxVersion
	noVersion := alert.ProtocolVersion
	if s.IsClient { // which has no peer yet to blame
		noVersion = alert.InternalError
	}
	switch {
	case low > tls.VersionTLS13 || high != 0 && low > high:
		return alert.Errorf(noVersion, "no supported versions satisfy MinVersion and MaxVersion")
	case s.CappedBelowTLS13() && s.QUIC:
		return alert.Errorf(noVersion, "QUIC needs TLS 1.3, which MaxVersion rules out")
	case s.CappedBelowTLS13() && s.Policy != judge.Prefer:
		return RefuseKeyExchange(report.ConfigTLS12)
	case !s.IsClient && s.Options.SkipUnusable:
		return nil // for crypto/tls, an invalid protocol is one that no client asks for
	}
	for _, protocol := range s.Config.NextProtos {
		if len(protocol) < 1 || len(protocol) > 255 {
			return fmt.Errorf("tls: invalid NextProtos value: a name of %d bytes is outside the range of 1 to 255", len(protocol))
		}
	}
	return nil
}

func (s *Settings) groupsInUse() ([]hybrid.Group, error) {
	groups, err := s.wantedGroups()
	if err != nil {
		return nil, err
	}
	for _, id := range s.Options.KeyShares {
		if FindGroup(groups, id) == nil {
			return nil, fmt.Errorf("tls: the key share for %s is not for one of the groups in use", s.Options.GroupName(id))
		}
	}
	if s.Policy != judge.Prefer {
		if !slices.ContainsFunc(groups, PostQuantum) {
			return nil, RefuseKeyExchange(WhyNoHybrid(groups))
		}
		groups = Filter(groups, PostQuantum)
	}
	if s.Policy >= judge.RequireCNSA2 {
		if groups = Filter(groups, s.Policy.AllowsGroup); len(groups) == 0 {
			return nil, RefuseKeyExchange(report.NotCNSA2)
		}
	}
	return groups, nil
}

// wantedGroups returns those that the options name, else those of the config, else the defaults.
func (s *Settings) wantedGroups() ([]hybrid.Group, error) {
	if s.Options.Groups != nil {
		return s.Options.Groups, nil
	}
	groups, all := defaultGroups, allGroups
	if s.Options.PlainHello {
		groups, all = plainDefaultGroups, plainAllGroups
	}
	if s.Policy >= judge.RequireCNSA2 {
		groups = allGroups
	}
	if wanted := s.Config.CurvePreferences; len(wanted) > 0 {
		groups = Filter(all, func(g hybrid.Group) bool { return slices.Contains(wanted, g.ID) })
		unknown := slices.IndexFunc(wanted, func(id tls.CurveID) bool { return FindGroup(allGroups, id) == nil })
		if unknown >= 0 && !s.Options.SkipUnusable {
			return nil, fmt.Errorf("tls: CurvePreferences has the unknown group %#04x; give it to tlsext.WithGroups instead", uint16(wanted[unknown]))
		}
	}
	if disabled := s.DisabledGroups(); disabled != nil {
		groups = Filter(groups, func(g hybrid.Group) bool { return !slices.Contains(disabled, g.ID) })
	}
	return groups, nil
}

// DisabledGroups returns those that GODEBUG has turned off for this connection. It yields to a policy.
func (s *Settings) DisabledGroups() []tls.CurveID {
	named := s.Options.Groups != nil || namingOverridesGODEBUG && len(s.Config.CurvePreferences) > 0
	if named || s.Policy != judge.Prefer || s.Options.DisabledGroups == nil {
		return nil
	}
	return s.Options.DisabledGroups()
}

// WhyNoHybrid explains a list of groups that has no post-quantum one.
func WhyNoHybrid(groups []hybrid.Group) report.Reason {
	if len(groups) > 0 && !slices.ContainsFunc(groups, func(g hybrid.Group) bool { return g.Class != hybrid.Broken }) {
		return report.BrokenGroup
	}
	return report.ConfigNoHybrid
}

func (s *Settings) schemesForPeer() ([]sig.Scheme, error) {
	schemes := s.Options.Schemes
	if schemes == nil {
		schemes = s.VerifiableSchemes()
	}
	if s.Policy < judge.RequireAll {
		return schemes, nil
	}
	schemes = Filter(schemes, s.Policy.AllowsScheme)
	switch {
	case len(schemes) > 0:
		return schemes, nil
	case s.Options.Schemes != nil && s.Policy >= judge.RequireCNSA2:
		return nil, RefuseAuthentication(report.NotCNSA2)
	case s.Options.Schemes == nil:
		return nil, fmt.Errorf("tls: %w, but before Go 1.27 the system's roots cannot vouch for a post-quantum chain; "+
			"set %s to a pool from package pki", judge.ErrPolicy, s.byRole("RootCAs", "ClientCAs"))
	}
	return nil, fmt.Errorf("tls: %w, but the list of signature schemes has no post-quantum one", judge.ErrPolicy)
}

// VerifiableSchemes returns the default schemes whose chains our roots could vouch for.
func (s *Settings) VerifiableSchemes() []sig.Scheme {
	if !s.Verifies() || s.Roots() != nil {
		return DefaultSchemes()
	}
	if pools := s.Options.Pools; pools != nil && (s.Policy >= judge.RequireAll || pools.HasPostQuantumRoot(nil)) {
		return DefaultSchemes() // the patched crypto/x509 can use any root of the system's
	}
	return systemSchemes()
}

// checkVerification refuses to ask anything of a chain that nobody verifies.
func (s *Settings) checkVerification() error {
	if !s.ExpectsCertificate() || s.Verifies() {
		return nil
	}
	field := s.byRole("InsecureSkipVerify", "ClientAuth")
	switch {
	case s.Policy >= judge.RequireAll && s.NeedsCertificate() && !s.Ruled().HasRoots() && !s.Ruled().Pending:
		return fmt.Errorf("%w: %s leaves it so, and a rule with roots would verify it", &judge.Refusal{Authentication: report.PeerUnverified}, field)
	case s.Options.ChecksRevocation():
		return fmt.Errorf("tls: revocation cannot be checked, because %s leaves the peer's chain unverified", field)
	}
	return nil
}

func (s *Settings) byRole(client, server string) string {
	if s.IsClient {
		return client
	}
	return server
}

// CappedBelowTLS13 reports whether the config rules out TLS 1.3.
func (s *Settings) CappedBelowTLS13() bool {
	return s.Config.MaxVersion != 0 && s.Config.MaxVersion < tls.VersionTLS13
}

// ExpectsCertificate reports whether the peer is asked for a certificate.
func (s *Settings) ExpectsCertificate() bool {
	return s.IsClient || s.Config.ClientAuth != tls.NoClientCert
}

// NeedsCertificate reports whether the peer must have a certificate.
func (s *Settings) NeedsCertificate() bool {
	auth := s.Config.ClientAuth
	return s.IsClient || auth == tls.RequireAnyClientCert || auth >= tls.RequireAndVerifyClientCert
}

// Verifies reports whether a chain from the peer is verified.
func (s *Settings) Verifies() bool {
	if s.IsClient {
		return !s.Config.InsecureSkipVerify
	}
	return s.Config.ClientAuth >= tls.VerifyClientCertIfGiven
}

// VerifiesInCallback reports whether the program may verify the peer's chain by itself.
func (s *Settings) VerifiesInCallback() bool {
	return !s.Verifies() && (s.Config.VerifyPeerCertificate != nil || s.Config.VerifyConnection != nil)
}

// Roots returns those for the peer's chain, or nil for the system's.
func (s *Settings) Roots() *x509.CertPool {
	if s.IsClient {
		return s.Config.RootCAs
	}
	return s.Config.ClientCAs
}

// Now returns the time by the config's clock.
func (s *Settings) Now() time.Time {
	if s.Config.Time != nil {
		return s.Config.Time()
	}
	return time.Now()
}

// Random fills b from the config's source. That serves public values only:
// keys and signatures always draw on crypto/rand.
func (s *Settings) Random(b []byte) error {
	source := s.Config.Rand
	if source == nil {
		source = rand.Reader
	}
	if _, err := io.ReadFull(source, b); err != nil {
		return fmt.Errorf("tls: reading from Config.Rand: %w", err)
	}
	return nil
}
