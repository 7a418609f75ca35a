package daemon

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/reload"
)

// A Keeper turns the files in force into configs, and into verdicts on open connections.
type Keeper struct {
	Source  *Source
	store   *reload.Store
	current atomic.Pointer[Credentials]
}

// newKeeper fails if there are chains and none of them is within its dates.
func newKeeper(source *Source) (*Keeper, error) {
	store, err := source.open()
	if err != nil {
		return nil, err
	}
	return &Keeper{Source: source, store: store}, store.Current().CheckLeaves()
}

// Current returns the credentials in force. A listener can keep its first options, since
// only the announced CAs then stay as they were, and announcing one does not make it trusted.
func (k *Keeper) Current() *Credentials {
	c := k.current.Load()
	if files := k.store.Current().Credentials; c == nil || c.from != files {
		c = k.Source.credentials(files, k.store.Trust)
		k.current.Store(c)
	}
	return c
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

// rejudge returns the verdict of this moment on the peer of a connection that has been open since the given time.
func (k *Keeper) rejudge(peer []*x509.Certificate, since time.Time) error {
	c := k.Current()
	endpoint := settings.Endpoint{Options: environment.Options(c.Options), IsClient: k.Source.IsClient, Origin: c.Config, Host: cmp.Or(c.Config.ServerName, k.Source.Host)}
	s, err := endpoint.Resolve(c.Config)
	if err != nil || !s.Verifies() {
		return err
	}
	trust, err := s.Trust()
	if err != nil {
		return err
	}
	trust.Since = since
	// The key exchange and our own chain have met the policy, and no reload changes them.
	facts := judge.Facts{IsClient: s.IsClient, KeyExchange: judge.CNSA2, Own: judge.CNSA2, Certificates: peer}
	return judge.Judge(&facts, s.Policy, &trust).Err
}
