package reload

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
)

// Sources say where a [Store] finds one side's credentials.
type Sources struct {
	Set      *certpath.Set
	Pairs    []Pair
	Roots    []string               // files of the peers' roots, which may hold revocation lists too
	CRLs     []string               // files of more lists
	Password func() ([]byte, error) // of those two kinds, if they are PKCS #12; may be nil
	ECH      []ECH

	// Own and Peer are the purposes of our certificates and of the peers', if they are known.
	Own, Peer x509.ExtKeyUsage

	// Check, if set, can refuse credentials, which have no lists yet. At
	// the start it sees all of them, and later each replacement by itself.
	Check func(*Credentials) error

	// Warn is told of each root that is skipped, and of each list that is taken away.
	Warn func(error)
}

// A Pair is the source of one of our chains and its key.
type Pair struct {
	Name  string   // for errors
	Files []string // none if it never changes
	Load  func() (tls.Certificate, error)
}

// An ECH is one file for Encrypted Client Hello.
type ECH struct {
	File string
	Load func() (ECHContent, error)
}

// An ECHContent has a client's configs or a server's keys.
type ECHContent struct {
	ConfigList []byte
	Keys       []tls.EncryptedClientHelloKey
}

// Credentials are all that a handshake takes from files, apart from the lists. They do not
// change. They are apart because a connection may keep them alive, and lists can be large.
type Credentials struct {
	Chains []Chain               // one for each pair
	Pool   *x509.CertPool        // nil if no file of roots was named
	Roots  [][]*x509.Certificate // those of each file
	ECH    []ECHContent          // that of each file
}

// A Chain is what a [Pair] has loaded.
type Chain struct {
	Name  string
	Pair  *tls.Certificate
	Certs []*x509.Certificate
}

// A State is what is in force at one moment. It does not change.
type State struct {
	*Credentials
	CRLs       []*x509.RevocationList
	Generation int // tells one state from the next, for those who must not keep it alive
}

// A Store keeps the state of some sources, and replaces each part of it only by one
// that works. It is safe for concurrent use.
type Store struct {
	sources  Sources
	reloader Reloader
	current  atomic.Pointer[State]
	distrust atomic.Pointer[error]

	// These belong to the reloader's rounds.
	next   *Credentials
	files  []*trustFile
	cas    byName // of the credentials in force
	ledger ledger
	lapses map[string]error // by the CA's name

	warnedOf *x509.CertPool // the last in which a CA was stranded
}

// Open loads the sources. It fails for any fault that a reload would report, but leaves
// the dates of certificates to [Credentials.CheckLeaves] and [Credentials.CheckRoots].
func Open(sources Sources) (*Store, error) {
	s := &Store{
		sources: sources,
		next:    &Credentials{Chains: make([]Chain, len(sources.Pairs)), ECH: make([]ECHContent, len(sources.ECH))},
		ledger:  ledger{set: sources.Set, warn: sources.Warn, signers: make(byName), series: make(map[seriesID]*series)},
	}
	add := func(load func() (func() error, error), files ...string) {
		s.reloader.Groups = append(s.reloader.Groups, &Group{Files: files, Load: load})
	}
	for i, pair := range sources.Pairs {
		add(func() (func() error, error) { return s.loadPair(i) }, pair.Files...)
	}
	for i, name := range slices.Concat(sources.Roots, sources.CRLs) {
		f := &trustFile{name: name, hasRoots: i < len(sources.Roots)}
		s.files = append(s.files, f)
		add(func() (func() error, error) { return s.loadTrust(f) }, name)
	}
	for i, file := range sources.ECH {
		add(func() (func() error, error) { return s.loadECH(i) }, file.File)
	}
	for _, g := range s.reloader.Groups {
		if !g.look(true) {
			return nil, g.fault
		}
	}
	if err := s.buildPool(s.next); err != nil {
		return nil, err
	}
	if err := s.check(s.next); err != nil {
		return nil, err
	}
	if _, faults := s.settle(); faults != nil {
		return nil, errors.Join(faults...)
	}
	s.reloader.Settle = s.settle
	return s, nil
}

// Current returns what is in force.
func (s *Store) Current() *State { return s.current.Load() }

// Trust returns the roots and the lists in force.
func (s *Store) Trust() (*x509.CertPool, []*x509.RevocationList) {
	state := s.Current()
	return state.Pool, state.CRLs
}

// Fault is [Reloader.Fault].
func (s *Store) Fault() error { return s.reloader.Fault() }

// TrustFault is the part of that which concerns the roots and the lists.
func (s *Store) TrustFault() error { return *s.distrust.Load() }

// Reload is [Reloader.Now].
func (s *Store) Reload() error { return s.reloader.Now() }

// Watch is [Reloader.Watch].
func (s *Store) Watch(ctx context.Context, interval time.Duration, report func(error)) {
	s.reloader.Watch(ctx, interval, report)
}

func (s *Store) started() bool { return s.Current() != nil }

func (s *Store) check(c *Credentials) error {
	if s.sources.Check == nil {
		return nil
	}
	return s.sources.Check(c)
}

// replace makes one change to the next credentials, unless they would then be refused.
func (s *Store) replace(change func(*Credentials) error) error {
	c := *s.next
	c.Chains, c.ECH = slices.Clone(c.Chains), slices.Clone(c.ECH)
	err := change(&c)
	if err == nil && s.started() {
		err = s.check(&c)
	}
	if err == nil {
		s.next = &c
	}
	return err
}

// settle puts in force what a round has loaded.
func (s *Store) settle() (changed bool, faults []error) {
	old := cmp.Or(s.Current(), new(State))
	if s.next != old.Credentials {
		s.cas = s.next.cas()
	}
	var offered []*x509.RevocationList
	for _, f := range s.files {
		offered = append(offered, f.crls...)
	}
	faults = s.ledger.settle(offered, s.cas, time.Now())
	for _, f := range s.files {
		offered = offered[copy(f.crls, offered):]
	}
	if changed = s.next != old.Credentials || !slices.Equal(s.ledger.inForce, old.CRLs); changed {
		s.current.Store(&State{s.next, s.ledger.inForce, old.Generation + 1})
		if gap := certpath.Stranded(s.next.Pool, s.ledger.inForce); gap != nil && s.next.Pool != s.warnedOf {
			s.warnedOf = s.next.Pool
			s.sources.Warn(gap)
		}
	}
	faults = append(faults, s.lapsed()...)
	all := slices.Clone(faults)
	for _, g := range s.reloader.Groups[len(s.sources.Pairs):][:len(s.files)] {
		all = append(all, g.fault)
	}
	s.distrust.Store(new(errors.Join(all...)))
	return changed, faults
}

// lapsed returns an error for each CA whose lists in force are of no use. That names
// the time at which it was first seen, so that it is one fault for as long as it lasts.
func (s *Store) lapsed() (faults []error) {
	lists := make(map[string][]*x509.RevocationList)
	for _, crl := range s.ledger.inForce {
		lists[string(crl.RawIssuer)] = append(lists[string(crl.RawIssuer)], crl)
	}
	before := s.lapses
	s.lapses = make(map[string]error)
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		if err := crl.Check(lists[name], time.Time{}); err != nil {
			s.lapses[name] = cmp.Or(before[name], err)
			faults = append(faults, s.lapses[name])
		}
	}
	return faults
}

// cas returns the roots, and the CAs of our own chains.
func (c *Credentials) cas() byName {
	all := slices.Concat(c.Roots...)
	for _, chain := range c.Chains {
		all = append(all, chain.Certs[1:]...)
	}
	cas := make(byName)
	for _, ca := range all {
		cas[string(ca.RawSubject)] = append(cas[string(ca.RawSubject)], ca)
	}
	return cas
}

func (s *Store) loadECH(i int) (take func() error, err error) {
	content, err := s.sources.ECH[i].Load()
	return func() error {
		return s.replace(func(c *Credentials) error {
			c.ECH[i] = content
			return nil
		})
	}, err
}
