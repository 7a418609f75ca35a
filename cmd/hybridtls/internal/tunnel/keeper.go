package tunnel

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/tlsext"
)

// A Keeper holds the credentials in force, and replaces them only by ones that work.
type Keeper struct {
	source   *Source
	log      *slog.Logger
	current  atomic.Pointer[Credentials]
	hadLists bool                                // at the start
	lastPeer atomic.Pointer[[]*x509.Certificate] // on whose chain new lists are tried
}

// NewKeeper loads the source, and warns of what is near its end. It fails if
// there are chains and none of them is within its dates.
func NewKeeper(source *Source, log *slog.Logger) (*Keeper, error) {
	c, err := source.Load()
	if err != nil {
		return nil, err
	}
	if err := c.checkSomeLeaf(); err != nil {
		return nil, err
	}
	k := &Keeper{source: source, log: log, hadLists: len(c.crls) > 0}
	k.install(c)
	return k, nil
}

// Current returns the credentials in force.
func (k *Keeper) Current() *Credentials { return k.current.Load() }

// Reload reads the files again. If it fails, the old credentials stay in force.
func (k *Keeper) Reload() error {
	c, err := k.source.Load()
	if err != nil {
		return err
	}
	old := k.Current()
	if err := cmp.Or(c.checkNewLists(old), c.checkSomeLeaf(), c.checkRoots(), c.checkNewCertificates(old)); err != nil {
		return err
	}
	if peer := k.lastPeer.Load(); peer != nil {
		if err := c.tryLists(*peer, old); err != nil {
			return err
		}
	}
	k.install(c)
	return nil
}

func (k *Keeper) install(c *Credentials) {
	if k.source.IsClient {
		c.Config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	}
	// A listener's options are fixed, so they cannot apply lists that it began without.
	lateLists := !k.source.IsClient && !k.hadLists && len(c.crls) > 0
	if lateLists || k.source.Allow != nil {
		c.Config.VerifyConnection = func(state tls.ConnectionState) error {
			if lateLists {
				if _, err := c.verify(state.PeerCertificates, c.Options); err != nil {
					return err
				}
			}
			return k.source.Allow.check(state.PeerCertificates)
		}
	}
	k.current.Store(c)
	k.warn()
}

// ServerOptions returns the options for a listener. They follow each reload, except
// that the announced CAs stay those of the start. Announcing one does not make it trusted.
func (k *Keeper) ServerOptions() []tlsext.Option {
	options := append(slices.Clone(k.source.Options), k.Current().announcement)
	if k.hadLists {
		options = append(options, tlsext.WithCRLSource(func() []*x509.RevocationList { return k.Current().crls }))
	}
	if k.source.RequireCRLs {
		options = append(options, tlsext.WithRequiredCRLs())
	}
	return options
}

// ServerConfig returns the config for a listener. It follows each reload, and
// has the ticket keys, so that sessions outlive one.
func (k *Keeper) ServerConfig(protocols ...string) *tls.Config {
	type derived struct {
		from   *Credentials
		config *tls.Config
	}
	var cache atomic.Pointer[derived] // the engine keeps its work on a config for as long as that lives
	config := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		d := cache.Load()
		if current := k.Current(); d == nil || d.from != current {
			d = &derived{current, current.Config.Clone()}
			d.config.NextProtos = protocols
			cache.Store(d)
		}
		return d.config, nil
	}}
	config.GetEncryptedClientHelloKeys = func(*tls.ClientHelloInfo) ([]tls.EncryptedClientHelloKey, error) {
		return k.Current().Config.EncryptedClientHelloKeys, nil // a hello is decrypted before its config is chosen
	}
	return config
}

// WarnDaily repeats the warnings of the start until ctx ends.
func (k *Keeper) WarnDaily(ctx context.Context) {
	for daily := time.Tick(day); ; {
		select {
		case <-daily:
			k.warn()
		case <-ctx.Done():
			return
		}
	}
}

func (k *Keeper) warn() {
	for _, name := range k.Current().inDoubt {
		k.log.Warn("the revocation lists are signed by another key than the CA's", "name", name)
	}
	for _, e := range k.Current().expiries {
		switch left := time.Until(e.at); {
		case left < 0:
			k.log.Warn("has expired", "kind", e.kind, "name", e.name, "at", e.at)
		case left < e.notice:
			k.log.Warn("expires soon", "kind", e.kind, "name", e.name, "at", e.at, "left", left.Round(time.Minute).String())
		}
	}
}

func checkDates(file string, cert *x509.Certificate) error {
	switch now := time.Now(); {
	case now.After(cert.NotAfter):
		return fmt.Errorf("%s: the certificate %q expired on %s", file, cert.Subject, cert.NotAfter.Format(time.RFC3339))
	case now.Before(cert.NotBefore):
		return fmt.Errorf("%s: the certificate %q is not valid until %s", file, cert.Subject, cert.NotBefore.Format(time.RFC3339))
	}
	return nil
}

// checkSomeLeaf fails if every leaf is out of date. A peer may find its way around any other certificate.
func (c *Credentials) checkSomeLeaf() (err error) {
	for _, chain := range c.chains {
		if err = checkDates(chain.file, chain.certs[0]); err == nil {
			break
		}
	}
	return err
}

// checkRoots fails if every root has expired.
func (c *Credentials) checkRoots() (err error) {
	expired := 0
	for _, e := range c.expiries {
		if e.kind == "roots" && time.Now().After(e.at) {
			expired++
			err = fmt.Errorf("%s: the last of the roots expired on %s", e.name, e.at.Format(time.RFC3339))
		}
	}
	if expired < len(c.source.RootFiles) {
		return nil
	}
	return err
}

// checkNewCertificates fails for one that peers would refuse, unless it is
// already in use: that must not hold up the renewal of the others.
func (c *Credentials) checkNewCertificates(old *Credentials) error {
	usage, role := x509.ExtKeyUsageServerAuth, "server"
	if c.source.IsClient {
		usage, role = x509.ExtKeyUsageClientAuth, "client"
	}
	for _, chain := range c.chains {
		for _, cert := range chain.certs {
			if slices.ContainsFunc(old.chains, func(in parsedChain) bool { return slices.ContainsFunc(in.certs, cert.Equal) }) {
				continue
			}
			if err := checkDates(chain.file, cert); err != nil {
				return err
			}
			if usages := cert.ExtKeyUsage; len(usages) > 0 && !slices.Contains(usages, usage) && !slices.Contains(usages, x509.ExtKeyUsageAny) {
				return fmt.Errorf("%s: the certificate %q is not for a %s", chain.file, cert.Subject, role)
			}
		}
	}
	return nil
}
