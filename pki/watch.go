package pki

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/reload"
)

// WatchOptions name the files of a [Watcher]. Each is optional.
type WatchOptions struct {
	Cert     string        // our chain
	Key      string        // its key, unless that is in Cert
	Roots    []string      // those of the peers, perhaps with revocation lists
	CRLs     []string      // more lists
	Password []byte        // of the key, and of any PKCS #12 file
	Interval time.Duration // between looks at the files; 2 seconds if zero
	Set      *Set          // the schemes; the built-in ones if nil

	// PartialCRLs lets a certificate pass that no list covers, unless its CA's list has been taken away.
	PartialCRLs bool

	// Purpose is that of [TrustFiles]. Roots that are trusted for one purpose only may need it.
	Purpose x509.ExtKeyUsage

	// Warn is told once of each replacement that is refused, each list that lapses or is
	// taken away, and each root that is skipped. If it is nil, slog's default logger is.
	// It must not call [Watcher.Reload].
	Warn func(error)
}

// A Watcher serves a certificate, roots and revocation lists from files, and picks
// up their replacements. It takes new files once two looks in a row find them
// the same, and only if they load. Until then the old ones stay in use. The chain
// with its key, each file of roots and each CA's lists are replaced apart.
//
// It never goes back to an older list, and keeps each revocation that it has seen.
// If a CA's list is taken out of the files, that CA's certificates are refused.
//
// It is safe for concurrent use.
type Watcher struct {
	store   *reload.Store
	options *settings.Options // for the judge
}

// Watch loads the files, and watches them until ctx ends.
func Watch(ctx context.Context, opts WatchOptions) (*Watcher, error) {
	if opts.Interval < 0 || opts.Cert == "" && (opts.Key != "" || len(opts.Roots)+len(opts.CRLs) == 0) {
		return nil, errors.New("pki: a Watcher needs a certificate, or roots or lists without a key, and an interval that is not negative")
	}
	sources := reload.Sources{
		Set: cmp.Or(opts.Set, Builtin()).inner, Roots: opts.Roots, CRLs: opts.CRLs, Peer: opts.Purpose, Warn: opts.Warn,
		Password: func() ([]byte, error) { return opts.Password, nil },
	}
	if sources.Warn == nil {
		sources.Warn = func(err error) { slog.Warn(err.Error()) }
	}
	if key := cmp.Or(opts.Key, opts.Cert); key != "" {
		sources.Pairs = []reload.Pair{{Name: opts.Cert, Files: []string{opts.Cert, key}, Load: func() (tls.Certificate, error) {
			return sources.Set.LoadKeyPair(opts.Cert, key, opts.Password)
		}}}
	}
	store, err := reload.Open(sources)
	if err == nil {
		err = store.Current().CheckLeaves()
	}
	if err != nil {
		return nil, err
	}
	go store.Watch(ctx, cmp.Or(opts.Interval, reload.DefaultInterval), func(err error) {
		if err != nil {
			sources.Warn(fmt.Errorf("%w; where a file is refused, its earlier contents stay in use", err))
		}
	})
	w := &Watcher{store: store}
	if len(opts.Roots)+len(opts.CRLs) > 0 {
		w.options = &settings.Options{Files: store.Trust, PartialCRLs: opts.PartialCRLs}
		if opts.Set != nil {
			w.options.PKI = opts.Set.inner
		}
	}
	return w, nil
}

// Reload reads the files at once, as on a signal. What fails to load stays as it was, and the rest is taken.
func (w *Watcher) Reload() error { return w.store.Reload() }

// Certificate returns the chain and key in use, or nil if none was named. Do not modify it.
func (w *Watcher) Certificate() *tls.Certificate { return pairOf(w.store.Current().Credentials) }

func pairOf(files *reload.Credentials) *tls.Certificate {
	if len(files.Chains) == 0 {
		return nil
	}
	return files.Chains[0].Pair
}

// Roots returns the roots in use, or nil if none were named.
func (w *Watcher) Roots() *x509.CertPool { return w.store.Current().Pool }

// CRLs returns the lists in use. The method suits tlsext.WithCRLSource. A list may have more
// entries than its encoding, from its predecessors, and one that was taken away is never current.
func (w *Watcher) CRLs() []*x509.RevocationList { return w.store.Current().CRLs }
