package handover

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/report"
)

// A narrowing makes crypto/tls offer no more than the settings allow.
type narrowing struct {
	settings *settings.Settings

	// lacks, if set, makes it an error to name what crypto/tls does not have.
	// Otherwise that is left out, as it must be for a TLS 1.2 peer.
	lacks func(what string) error

	asServer bool // the config may serve
	alone    bool // the result serves one handshake
}

const keyShares = "a choice of key shares"

func (n narrowing) apply(config *tls.Config) error {
	s := n.settings
	if err := n.checkNames(); err != nil {
		return err
	}
	if len(s.Groups) > 0 { // or else the config has only groups that cannot be used, and keeps them
		config.CurvePreferences = nil
	}
	for _, group := range s.Groups {
		config.CurvePreferences = append(config.CurvePreferences, group.ID)
	}
	if known := settings.Filter(config.CurvePreferences, HasGroup); len(known) > 0 { // an empty list would mean the defaults
		config.CurvePreferences = known
	}
	if s.Policy != judge.Prefer {
		config.MinVersion = tls.VersionTLS13
		if !hasHybrid(s) {
			return settings.RefuseKeyExchange(report.DisabledByGODEBUG)
		}
	}
	if log := config.KeyLogWriter; log != nil && n.alone {
		config.KeyLogWriter = settings.KeyLog{To: log}
	}
	if s.IsClient && s.Host != "" {
		config.ServerName = s.Host
	}
	if size := namesSize(config.ClientCAs); n.asServer && config.ClientAuth != tls.NoClientCert && size > wire.MaxAuthorities {
		return fmt.Errorf("tls: crypto/tls sends the names of all ClientCAs, and they take %d bytes, over the limit of %d", size, wire.MaxAuthorities)
	}
	return n.applyToCertificates(config)
}

func namesSize(roots *x509.CertPool) (size int) {
	if roots != nil {
		//lint:ignore SA1019 It leaves out only the system's roots, which nobody lists.
		for _, name := range roots.Subjects() {
			size += 2 + len(name)
		}
	}
	return size
}

func hasHybrid(s *settings.Settings) bool {
	return slices.ContainsFunc(s.Groups, func(g hybrid.Group) bool { return settings.PostQuantum(g) && HasGroup(g.ID) })
}

// checkNames refuses the options that crypto/tls could not honour.
func (n narrowing) checkNames() error {
	s := n.settings
	if n.lacks == nil {
		return nil
	}
	if s.LimitsSuites() {
		return n.lacks("a choice of TLS 1.3 cipher suites")
	}
	if s.Options.Groups != nil || len(s.Config.CurvePreferences) > 0 {
		for _, group := range s.Groups {
			if !HasGroup(group.ID) {
				return n.lacks("the group " + group.Name)
			}
		}
	}
	for _, scheme := range s.Options.Schemes {
		if !HasScheme(scheme.CodePoint()) {
			return n.lacks("the signature scheme " + scheme.Name())
		}
	}
	switch {
	case s.Options.KeyShares != nil && s.IsClient:
		return n.lacks(keyShares)
	case s.Options.HelloSize > 0 && s.IsClient && s.QUIC:
		return n.lacks("a choice of the hello's size")
	case s.Options.ECHFlightSize > 0 && !s.IsClient:
		return n.lacks("a choice of the flight's size")
	case s.Announced != nil:
		return n.lacks("a way to announce CAs")
	case s.RequestedAnchors() != nil:
		return n.lacks("trust anchor IDs")
	}
	return nil
}
