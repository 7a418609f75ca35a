package daemon

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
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

	ruleChanges atomic.Int32
}

// newKeeper makes the checks of a reload. But a restart must not fail for a chain that is out of
// date if another can serve, or if peers may have a way around it. It returns those faults apart.
func newKeeper(source *Source) (k *Keeper, borne []error, err error) {
	store, err := source.open()
	if err != nil {
		return nil, nil, err
	}
	files := store.Current()
	own, _ := source.purposes()
	for _, chain := range files.Chains {
		if err := chain.Check(own); errors.Is(err, reload.ErrPurpose) {
			return nil, nil, err
		} else if err != nil {
			borne = append(borne, err)
		}
	}
	return &Keeper{Source: source, store: store}, borne, cmp.Or(files.CheckLeaves(), files.CheckRoots())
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

// A Peer is the other side of a secured connection.
type Peer struct {
	Chain         []*x509.Certificate // as it was sent
	Local, Remote net.Addr
}

// addresses is all of a connection that rules ask about.
type addresses struct {
	net.Conn
	peer *Peer
}

func (a addresses) LocalAddr() net.Addr  { return a.peer.Local }
func (a addresses) RemoteAddr() net.Addr { return a.peer.Remote }

// settingsFor returns those by which the peer of an open connection is judged at this
// moment. The rules give it their roots and lists, but a new policy is for new handshakes.
func (k *Keeper) settingsFor(peer *Peer) *settings.Settings {
	c := k.Current()
	e := settings.Endpoint{Options: environment.Options(c.Options), IsClient: k.Source.IsClient, Origin: c.Config, Host: cmp.Or(c.Config.ServerName, k.Source.Host)}
	return &settings.Settings{Endpoint: e.On(addresses{peer: peer}), Config: c.Config, Policy: e.Options.Policy}
}

// rejudge returns the verdict on a chain whose connection has been open since the given time.
func rejudge(s *settings.Settings, chain []*x509.Certificate, since time.Time) error {
	trust, err := s.Trust()
	if err != nil {
		return err
	}
	trust.Since = since
	for i := range trust.Further {
		trust.Further[i].Since = since
	}
	// The key exchange and our own chain have met the policy, and no reload changes them.
	facts := judge.Facts{IsClient: s.IsClient, KeyExchange: judge.CNSA2, Own: judge.CNSA2, Certificates: chain}
	return judge.Judge(&facts, s.Policy, &trust).Err
}

// generation tells one state of the files and the rules from the next.
func (k *Keeper) generation() int { return k.store.Current().Generation + int(k.ruleChanges.Load()) }
