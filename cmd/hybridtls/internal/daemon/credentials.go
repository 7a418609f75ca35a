package daemon

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/ech"
	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/reload"
	"github.com/hybridtls/hybridtls/internal/rules"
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
	Rules    []*rules.Book   // which those options apply

	Pairs       []reload.Pair
	RootFiles   []string // which may hold revocation lists too
	CRLFiles    []string
	Password    func() ([]byte, error) // of those files that are PKCS #12; may be nil
	Warn        func(error)            // is told of each root that is skipped, and each list that is taken away
	RequireCRLs bool
	PartialCRLs bool
	Allow       judge.Names
	AnnounceCAs bool // those of RootFiles

	ECHConfigFile string   // a client's
	ECHKeyFiles   []string // a server's
}

// Credentials are what a handshake needs. Their options follow the roots and the
// lists, and the rest is what a [Source] held at one moment.
type Credentials struct {
	Config  *tls.Config
	Options []tlsext.Option

	from *reload.Credentials
}

// Load reads the files once, and fails if no handshake could be started with them.
// It does not judge the dates of certificates, which is left to a [Keeper].
func (s *Source) Load() (*Credentials, error) {
	store, err := s.open()
	if err != nil {
		return nil, err
	}
	return s.credentials(store.Current().Credentials, store.Trust), nil
}

func (s *Source) purposes() (own, peer x509.ExtKeyUsage) {
	if s.IsClient {
		return x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth
	}
	return x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth
}

func (s *Source) open() (*reload.Store, error) {
	sources := reload.Sources{
		Set: certpath.Builtin(), Pairs: s.Pairs, Roots: s.RootFiles, CRLs: s.CRLFiles, Password: s.Password, ECH: s.echFiles(),
		Check: s.check, Warn: s.Warn,
	}
	sources.Own, sources.Peer = s.purposes()
	store, err := reload.Open(sources)
	if err == nil && s.RequireCRLs && len(store.Current().CRLs) == 0 {
		return nil, errors.New("revocation lists are required, and none was given")
	}
	return store, err
}

// echFiles are a client's config, or a server's keys.
func (s *Source) echFiles() (files []reload.ECH) {
	if name := s.ECHConfigFile; name != "" {
		files = append(files, reload.ECH{File: name, Load: func() (reload.ECHContent, error) {
			list, err := ech.LoadConfigList(name)
			return reload.ECHContent{ConfigList: list}, err
		}})
	}
	for _, name := range s.ECHKeyFiles {
		files = append(files, reload.ECH{File: name, Load: func() (reload.ECHContent, error) {
			keys, err := ech.LoadKeys(name)
			return reload.ECHContent{Keys: keys}, err
		}})
	}
	return files
}

// currentOfEachKEM returns all the keys. A client whose config is out of date gets, for each KEM, those
// of the first file that has it. It takes the first that it can use, so the post-quantum ones lead.
func currentOfEachKEM(files []reload.ECHContent) []tls.EncryptedClientHelloKey {
	var strong, weak []tls.EncryptedClientHelloKey
	firstFile := make(map[uint16]int)
	for i, file := range files {
		for _, key := range file.Keys {
			configs, _ := wire.ParseECHConfigs(key.Config) // of which a key that has loaded has one
			kem := configs[0].KEM
			if _, seen := firstFile[kem]; !seen {
				firstFile[kem] = i
			}
			key.SendAsRetry = firstFile[kem] == i
			if _, postQuantum := sealed.DescribeKEM(kem); postQuantum {
				strong = append(strong, key)
			} else {
				weak = append(weak, key)
			}
		}
	}
	return append(strong, weak...)
}

func (s *Source) credentials(files *reload.Credentials, trust func() (*x509.CertPool, []*x509.RevocationList)) *Credentials {
	config := s.Template.Clone()
	for _, chain := range files.Chains {
		config.Certificates = append(config.Certificates, *chain.Pair)
	}
	for _, content := range files.ECH {
		config.EncryptedClientHelloConfigList = content.ConfigList
	}
	config.EncryptedClientHelloKeys = currentOfEachKEM(files.ECH)
	if s.IsClient {
		config.RootCAs, config.ClientSessionCache = files.Pool, tls.NewLRUClientSessionCache(1)
	} else if files.Pool != nil {
		config.ClientCAs, config.ClientAuth = files.Pool, tls.RequireAndVerifyClientCert
	}
	if s.IsClient && len(files.Chains) == 1 {
		// It is shown even if the server names other CAs, so that the server's refusal gives the cause.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &config.Certificates[0], nil }
	}
	options := slices.Clone(s.Options)
	if s.AnnounceCAs {
		options = append(options, tlsext.WithAnnouncedCAs(slices.Concat(files.Roots...)...))
	}
	if len(s.RootFiles)+len(s.CRLFiles) > 0 {
		options = append(options, func(o *settings.Options) {
			o.Files, o.Allow, o.RequireCRLs, o.PartialCRLs = trust, s.Allow, s.RequireCRLs, s.PartialCRLs
		})
	}
	return &Credentials{config, slices.Clip(options), files}
}

// check fails if no handshake could be started with the files.
func (s *Source) check(files *reload.Credentials) (err error) {
	for _, chain := range files.Chains {
		if err := checkSize(chain.Pair.Certificate); err != nil {
			return fmt.Errorf("%s: %w", chain.Name, err)
		}
	}
	c := s.credentials(files, func() (*x509.CertPool, []*x509.RevocationList) { return files.Pool, nil })
	switch {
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
	return cmp.Or(err, s.checkRoots(files))
}

// checkSize refuses a chain that our own peers would refuse.
func checkSize(chain [][]byte) error {
	if len(chain) > wire.MaxCertificates {
		return fmt.Errorf("the chain has %d certificates, over the limit of %d", len(chain), wire.MaxCertificates)
	}
	const messageFraming, entryFraming = 4, 5 // RFC 8446, Section 4.4.2
	size := messageFraming
	for _, der := range chain {
		size += entryFraming + len(der)
	}
	if size > wire.MaxCertificateMessage {
		return fmt.Errorf("the chain needs a message of %d bytes, over the limit of %d", size, wire.MaxCertificateMessage)
	}
	return nil
}
