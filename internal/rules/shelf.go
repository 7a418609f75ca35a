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
	stop   context.CancelFunc // nil unless it is being followed
	survey atomic.Pointer[survey]
}

// A survey is what has been found in the roots of some credentials.
type survey struct {
	of    *reload.Credentials
	check settings.Check
}

// trustShelf returns that of a rule's roots and lists, or nil.
func (b *Book) trustShelf(f *File, i int) (*shelf, error) {
	files, role := &f.Files[i], f.Rules.List[i].Role
	if !files.Checks() {
		return nil, nil
	}
	peers := map[judge.Role]x509.ExtKeyUsage{judge.Client: x509.ExtKeyUsageServerAuth, judge.Server: x509.ExtKeyUsageClientAuth}
	s, err := b.shelf(fmt.Sprintf("%q %q %s", files.Roots, files.CRLs, role), reload.Sources{Roots: files.Roots, CRLs: files.CRLs, Peer: peers[role]})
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
	s, err := b.shelf(fmt.Sprintf("%q %q", cert, key), reload.Sources{Pairs: []reload.Pair{{Name: cert, Files: []string{cert, key}, Load: func() (tls.Certificate, error) {
		pair, err := certpath.Builtin().LoadKeyPair(cert, key, nil)
		if err == nil && sig.CAOnly(certpath.Builtin().SchemeOf(pair.Leaf.PublicKey)) {
			err = fmt.Errorf("%s: its key is for CAs only, and cannot sign a handshake", cert)
		}
		return pair, err
	}}}})
	if err == nil {
		return s, nil
	}
	at := "cert"
	if key != cert && strings.Contains(err.Error(), key) {
		at = "key"
	}
	return nil, f.fault(i, at, "%w; mend that file, or its path, which is relative to the folder of the rules", err)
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
	b.shelves[name] = &shelf{Store: store}
	return b.shelves[name], nil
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
