package settings

import (
	"crypto/fips140"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/tlsfield"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// Settings is what governs one connection.
type Settings struct {
	*Options
	IsClient bool
	QUIC     bool

	// Origin is the caller's own config. It owns what outlasts a connection,
	// and is only ever read.
	Origin *tls.Config

	// Host is the name for which a client verifies the server's certificate.
	Host string

	// Use sets these.
	Config      *tls.Config    // Origin, or one that quic-go or GetConfigForClient gave us
	UsedGroups  []hybrid.Group // most preferred first
	PeerSchemes []sig.Scheme   // those that the peer may sign the handshake with
}

// Use makes config the one in force. It fails if no handshake could honour
// both config and the options.
func (s *Settings) Use(config *tls.Config) error {
	s.Config = config
	if err := s.CheckOptions(); err != nil {
		return err
	}
	if err := s.checkVersions(); err != nil {
		return err
	}
	for _, protocol := range config.NextProtos {
		if len(protocol) < 1 || len(protocol) > 255 {
			return fmt.Errorf("tls: NextProtos has a name of %d bytes, outside the range of 1 to 255", len(protocol))
		}
	}
	if err := s.chooseGroups(); err != nil {
		return err
	}
	return s.chooseSchemes()
}

// CheckOptions returns the error that no config could cure.
func (o *Options) CheckOptions() error {
	if fips140.Enabled() {
		return errors.New("tls: hybridtls is not a validated module and does not run in FIPS 140 mode")
	}
	if o.Err != nil {
		return o.Err
	}
	return tlsfield.Check()
}

func (s *Settings) checkVersions() error {
	low, high := s.Config.MinVersion, s.Config.MaxVersion
	switch {
	case low > tls.VersionTLS13 || high != 0 && low > high:
		return errors.New("tls: no supported versions satisfy MinVersion and MaxVersion")
	case s.CappedBelowTLS13() && s.QUIC:
		return errors.New("tls: QUIC needs TLS 1.3, which MaxVersion rules out")
	case s.CappedBelowTLS13() && s.Policy != Prefer:
		return Refuse(report.ConfigTLS12)
	}
	return nil
}

func (s *Settings) chooseGroups() error {
	s.UsedGroups = s.Groups
	if s.Groups == nil {
		s.UsedGroups = defaultGroups
		if wanted := s.Config.CurvePreferences; len(wanted) > 0 {
			for _, id := range wanted {
				if FindGroup(allGroups, id) == nil {
					return fmt.Errorf("tls: CurvePreferences has the unknown group %#04x; give it to tlsext.WithGroups instead", uint16(id))
				}
			}
			s.UsedGroups = Filter(allGroups, func(g hybrid.Group) bool { return slices.Contains(wanted, g.ID) })
		}
	}
	if s.Policy != Prefer {
		if !slices.ContainsFunc(s.UsedGroups, PostQuantum) {
			return Refuse(s.WhyNoHybrid())
		}
		s.UsedGroups = Filter(s.UsedGroups, PostQuantum)
	}
	for _, id := range s.KeyShares {
		if FindGroup(s.UsedGroups, id) == nil {
			return fmt.Errorf("tls: the key share for %s is not for one of the groups in use", s.GroupName(id))
		}
	}
	return nil
}

// WhyNoHybrid explains a list of groups that has no post-quantum one.
func (s *Settings) WhyNoHybrid() report.Reason {
	if !slices.ContainsFunc(s.UsedGroups, func(g hybrid.Group) bool { return g.Class != hybrid.Broken }) {
		return report.BrokenGroup
	}
	return report.ConfigNoHybrid
}

func (s *Settings) chooseSchemes() error {
	switch {
	case s.Schemes != nil:
		s.PeerSchemes = s.Schemes
	case s.IsClient && s.Config.RootCAs == nil && !s.Config.InsecureSkipVerify:
		s.PeerSchemes = publicSchemes()
	default:
		s.PeerSchemes = DefaultSchemes()
	}
	if s.Policy != RequireAll {
		return nil
	}
	if s.PeerSchemes = Filter(s.PeerSchemes, sig.Scheme.PostQuantum); len(s.PeerSchemes) == 0 {
		return fmt.Errorf("tls: %w, but the list of signature schemes has no post-quantum one", ErrPolicy)
	}
	if s.ExpectsCertificate() && !s.Verifies() {
		field := "ClientAuth"
		if s.IsClient {
			field = "InsecureSkipVerify"
		}
		return fmt.Errorf("tls: %w, but %s leaves the peer's chain unverified", ErrPolicy, field)
	}
	return nil
}

// CappedBelowTLS13 reports whether the config rules out TLS 1.3.
func (s *Settings) CappedBelowTLS13() bool {
	return s.Config.MaxVersion != 0 && s.Config.MaxVersion < tls.VersionTLS13
}

// UsesECH reports whether config asks for Encrypted Client Hello in our role.
func (s *Settings) UsesECH(config *tls.Config) bool {
	if s.IsClient {
		return config.EncryptedClientHelloConfigList != nil
	}
	return len(config.EncryptedClientHelloKeys) > 0 || config.GetEncryptedClientHelloKeys != nil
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
