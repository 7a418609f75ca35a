package tunnel

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A Source says where one side finds its certificates, and which peers it trusts.
type Source struct {
	IsClient bool
	QUIC     bool
	Host     string          // the name that a client verifies
	Template *tls.Config     // with all that does not come from files
	Options  []tlsext.Option // apart from those for revocation

	Chains      func() ([]Chain, error)
	RootFiles   []string // which may hold revocation lists too
	CRLFiles    []string
	Password    func() ([]byte, error) // of those files that are PKCS #12; may be nil
	Warn        func(error)            // is told of each root that is skipped
	RequireCRLs bool
	Allow       AllowList
	AnnounceCAs bool // those of RootFiles

	ECHConfigFile string   // a client's
	ECHKeyFiles   []string // a server's
}

// A Chain is one of our certificates, and the name of its file.
type Chain struct {
	File string
	tls.Certificate
}

// Credentials are what a [Source] held at one moment. They do not change.
type Credentials struct {
	Config  *tls.Config
	Options []tlsext.Option // the source's, and those that apply the lists

	source       *Source
	announcement tlsext.Option // nil unless the source asks for one
	chains       []parsedChain
	crls         []*x509.RevocationList
	inDoubt      []string // see checkSigners
	roots        []*x509.Certificate
	expiries     []expiry
}

type parsedChain struct {
	file  string
	certs []*x509.Certificate
}

// Load reads the files, and fails if no handshake could be started with them.
// It does not judge the dates of certificates, which is left to a [Keeper].
func (s *Source) Load() (*Credentials, error) {
	c := &Credentials{Config: s.Template.Clone(), source: s}
	if err := c.loadChains(); err != nil {
		return nil, err
	}
	if err := c.loadTrust(); err != nil {
		return nil, err
	}
	if err := c.loadECH(); err != nil {
		return nil, err
	}
	c.Options = slices.Clip(s.Options)
	if s.AnnounceCAs {
		c.announcement = tlsext.WithAnnouncedCAs(c.roots...)
		c.Options = append(c.Options, c.announcement)
	}
	if len(c.crls) > 0 {
		c.Options = append(c.Options, tlsext.WithCRLs(c.crls...))
	}
	if s.RequireCRLs {
		c.Options = append(c.Options, tlsext.WithRequiredCRLs())
	}
	return c, c.check()
}

func (c *Credentials) loadChains() error {
	chains, err := c.source.Chains()
	if err != nil {
		return err
	}
	for _, chain := range chains {
		certs, err := parseChain(chain.Certificate.Certificate)
		if err != nil {
			return fmt.Errorf("%s: %w", chain.File, err)
		}
		c.Config.Certificates = append(c.Config.Certificates, chain.Certificate)
		c.chains = append(c.chains, parsedChain{chain.File, certs})
		c.expiries = append(c.expiries, chainExpiry(chain.File, certs))
	}
	if c.source.IsClient && len(chains) == 1 {
		// It is shown even if the server names other CAs, so that the server's refusal gives the cause.
		c.Config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &chains[0].Certificate, nil }
	}
	return nil
}

// parseChain refuses a chain that our own peers would refuse for its size.
func parseChain(chain [][]byte) (certs []*x509.Certificate, err error) {
	if len(chain) > wire.MaxCertificates {
		return nil, fmt.Errorf("the chain has %d certificates, over the limit of %d", len(chain), wire.MaxCertificates)
	}
	const messageFraming, entryFraming = 4, 5 // RFC 8446, Section 4.4.2
	size := messageFraming
	for _, der := range chain {
		cert, err := pki.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		certs = append(certs, cert)
		size += entryFraming + len(der)
	}
	if size > wire.MaxCertificateMessage {
		return nil, fmt.Errorf("the chain needs a message of %d bytes, over the limit of %d", size, wire.MaxCertificateMessage)
	}
	return certs, nil
}

func (c *Credentials) loadTrust() (err error) {
	s := c.source
	files := pki.TrustFiles{Roots: s.RootFiles, CRLs: s.CRLFiles, Warn: s.Warn}
	if s.Password != nil {
		if files.Password, err = s.Password(); err != nil {
			return err
		}
	}
	trust, err := pki.Builtin().ReadTrust(files)
	if err != nil {
		return err
	}
	if trust.Pool != nil && s.IsClient {
		c.Config.RootCAs = trust.Pool
	} else if trust.Pool != nil {
		c.Config.ClientCAs, c.Config.ClientAuth = trust.Pool, tls.RequireAndVerifyClientCert
	}
	c.crls, c.roots = trust.CRLs, slices.Concat(trust.Roots...)
	var cas []*x509.Certificate
	for _, chain := range c.chains {
		cas = append(cas, chain.certs[1:]...)
	}
	for i, roots := range trust.Roots {
		cas = append(cas, roots...)
		c.expiries = append(c.expiries, rootsExpiry(s.RootFiles[i], roots))
	}
	c.expiries = append(c.expiries, listExpiries(c.crls)...)
	c.inDoubt, err = checkSigners(c.crls, cas)
	return err
}

func (c *Credentials) check() (err error) {
	switch s := c.source; {
	case s.IsClient && s.QUIC:
		_, err = quicext.ClientConfig(c.Config, c.Options...)
	case s.IsClient:
		err = tlsext.CheckClientConfig(c.Config, c.Options...)
	default:
		err = tlsext.CheckServerConfig(c.Config, c.Options...)
		if err == nil && s.QUIC {
			_, err = quicext.ServerConfig(c.Config, c.Options...)
		}
	}
	return err
}

// verify judges a peer's chain as a handshake under these options would now, and returns its paths to a root.
func (c *Credentials) verify(certs []*x509.Certificate, options []tlsext.Option) ([][]*x509.Certificate, error) {
	if len(certs) == 0 {
		return nil, nil // none was asked for, and no reload changes that
	}
	endpoint := settings.Endpoint{Options: environment.Options(options), IsClient: c.source.IsClient, Origin: c.Config, Host: cmp.Or(c.Config.ServerName, c.source.Host)}
	s, err := endpoint.Resolve(c.Config)
	if err != nil {
		return nil, err
	}
	verdict := identity.Judge(s, judge.Facts{IsClient: s.IsClient, KeyExchange: judge.CNSA2, Own: judge.CNSA2, Certificates: certs})
	return verdict.Paths, verdict.Err
}
