package rules

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/reload"
	"github.com/hybridtls/hybridtls/sig"
)

// A shelf has the files of all the rules that name the same ones. It outlasts a change
// of the rules, and so does its memory of revocations.
type shelf struct {
	*reload.Store
	files  []string
	noted  atomic.Int64       // the last generation that the log knows of
	stop   context.CancelFunc // nil unless it is being followed
	survey atomic.Pointer[survey]
}

// A survey is what has been found in the roots of some credentials.
type survey struct {
	of    *reload.Credentials
	check settings.Check
}

// The purposes of certificates, by our role.
var (
	ownPurpose   = map[judge.Role]x509.ExtKeyUsage{judge.Client: x509.ExtKeyUsageClientAuth, judge.Server: x509.ExtKeyUsageServerAuth}
	peersPurpose = map[judge.Role]x509.ExtKeyUsage{judge.Client: x509.ExtKeyUsageServerAuth, judge.Server: x509.ExtKeyUsageClientAuth}
)

// trustShelf returns that of a rule's roots and lists, or nil.
func (b *Book) trustShelf(f *File, i int) (*shelf, error) {
	files, role := &f.Files[i], sideOf(&f.Rules.List[i])
	if !files.Checks() {
		return nil, nil
	}
	s, err := b.shelf(fmt.Sprintf("%q %q %s", files.Roots, files.CRLs, role), reload.Sources{Roots: files.Roots, CRLs: files.CRLs, Peer: peersPurpose[role]})
	if err == nil {
		return s, nil
	}
	key := "crls"
	if len(files.CRLs) == 0 || slices.ContainsFunc(files.Roots, func(name string) bool { return strings.Contains(err.Error(), name) }) {
		key = "roots"
	}
	return nil, f.fault(i, key, "%w; mend that file, or its path, which is relative to the folder of the rules", err)
}

// pairShelf returns that of a rule's chain and key, or nil.
func (b *Book) pairShelf(f *File, i int) (*shelf, error) {
	cert, key := f.Files[i].Cert, f.Files[i].Key
	if cert == "" {
		return nil, nil
	}
	role := sideOf(&f.Rules.List[i])
	load := func() (tls.Certificate, error) { return loadPair(cert, key, role) }
	s, err := b.shelf(fmt.Sprintf("%q %q %s", cert, key, role), reload.Sources{Pairs: []reload.Pair{{Name: cert, Files: []string{cert, key}, Load: load}}})
	if err == nil {
		return s, nil
	}
	at := "cert"
	if key != cert && strings.Contains(err.Error(), key) {
		at = "key"
	}
	return nil, f.fault(i, at, "%w; mend that file, or its path, which is relative to the folder of the rules", err)
}

// loadPair refuses a chain that could never be presented in the role.
func loadPair(cert, key string, role judge.Role) (tls.Certificate, error) {
	pair, err := certpath.Builtin().LoadKeyPair(cert, key, nil)
	if err != nil {
		return pair, err
	}
	switch usages := pair.Leaf.ExtKeyUsage; {
	case sig.CAOnly(certpath.Builtin().SchemeOf(pair.Leaf.PublicKey)):
		err = fmt.Errorf("%s: its key is for CAs only, and cannot sign a handshake", cert)
	case role != "" && len(usages) > 0 && !slices.Contains(usages, ownPurpose[role]) && !slices.Contains(usages, x509.ExtKeyUsageAny):
		err = fmt.Errorf("%s: the certificate is not for a %s, which is our role under this rule", cert, role)
	}
	return pair, err
}

func (b *Book) shelf(name string, sources reload.Sources) (*shelf, error) {
	if s := b.shelves[name]; s != nil {
		if s.stop == nil { // its files may have changed since it was last in use
			return s, s.Reload()
		}
		return s, nil
	}
	sources.Set, sources.Warn = certpath.Builtin(), func(err error) { b.Tell(Warning, err.Error()) }
	store, err := reload.Open(sources)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(store.Current().CheckLeaves(), store.Current().CheckRoots()); err != nil {
		return nil, err
	}
	s := &shelf{Store: store, files: slices.Concat(sources.Roots, sources.CRLs)}
	for _, pair := range sources.Pairs {
		s.files = slices.Compact(append(s.files, pair.Files...))
	}
	s.noted.Store(int64(store.Current().Generation))
	b.shelves[name] = s
	return s, nil
}

// changed reports whether s has taken anything since the last call.
func (s *shelf) changed() bool {
	generation := int64(s.Current().Generation)
	return s.noted.Swap(generation) != generation
}

// shelves returns the set of those in use.
func (e *edition) shelves() map[*shelf]bool {
	set := make(map[*shelf]bool)
	for _, s := range slices.Concat(e.trust, e.pair) {
		if s != nil {
			set[s] = true
		}
	}
	return set
}

// followShelves follows those that e uses, and no others. Those that have lists are kept for their memory.
func (b *Book) followShelves(e *edition) {
	inUse := e.shelves()
	for name, s := range b.shelves {
		switch {
		case inUse[s] && s.stop == nil:
			var ctx context.Context
			ctx, s.stop = context.WithCancel(b.ctx)
			go s.Watch(ctx, reload.DefaultInterval, b.reloaded)
		case !inUse[s] && s.stop != nil:
			s.stop()
			s.stop = nil
		}
		if !inUse[s] && len(s.Current().CRLs) == 0 {
			delete(b.shelves, name)
		}
	}
}

func (s *shelf) check(partial bool) settings.Check {
	files, found := s.Current().Credentials, s.survey.Load()
	if found == nil || found.of != files {
		isPostQuantum := func(root *x509.Certificate) bool {
			scheme := certpath.Builtin().SchemeOf(root.PublicKey)
			return scheme != nil && scheme.PostQuantum()
		}
		found = &survey{files, settings.Check{
			Files: s.Trust, HasRoots: files.Pool != nil, HasPostQuantumRoot: slices.ContainsFunc(slices.Concat(files.Roots...), isPostQuantum),
		}}
		s.survey.Store(found)
	}
	check := found.check
	check.PartialCRLs = partial
	return check
}
