package handover

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// namesFit reports whether a CertificateRequest has room for the names of the roots.
func namesFit(roots *x509.CertPool) bool {
	if roots == nil {
		return true
	}
	size := 0
	//lint:ignore SA1019 It leaves out only the system's roots, which nobody lists.
	for _, name := range roots.Subjects() {
		size += 2 + len(name)
	}
	return size <= wire.MaxAuthorities
}

// hideClientCAs keeps crypto/tls from naming the roots, which are only a hint. It
// names every root that it has, so it gets none, and [dropFailedChains] does the verifying.
func hideClientCAs(s *settings.Settings, config *tls.Config) {
	s.HidesClientCAs, config.ClientCAs = true, nil
	switch config.ClientAuth {
	case tls.VerifyClientCertIfGiven:
		config.ClientAuth = tls.RequestClientCert
	case tls.RequireAndVerifyClientCert:
		config.ClientAuth = tls.RequireAnyClientCert
	}
}

// verifyEarlyToo makes VerifyPeerCertificate do the check that crypto/tls has been
// spared. A library that replaces VerifyConnection then lets no stranger in.
func verifyEarlyToo(s *settings.Settings, guarded *tls.Config) {
	bare, next := *s, guarded.VerifyPeerCertificate
	bare.Options, bare.Policy = &settings.Options{PKI: s.Options.PKI}, settings.Prefer
	guarded.VerifyPeerCertificate = func(sent [][]byte, chains [][]*x509.Certificate) error {
		certs, err := identity.ParsePeer(&bare, sent)
		if len(certs) > 0 {
			_, err = identity.VerifyPeer(&bare, certs)
		}
		if err != nil || next == nil {
			return err
		}
		return next(sent, chains)
	}
}
