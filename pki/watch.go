package pki

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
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

	// Warn is told of each replacement that is refused and each root that is
	// skipped. If it is nil, slog's default logger is.
	Warn func(error)
}

// A Watcher serves a certificate, roots and revocation lists from files, and picks
// up their replacements. It takes new files once two looks in a row find them
// the same, and only if they load. Until then the old ones stay in use. The chain
// and its key are replaced as one, and so are the roots and the lists.
// It is safe for concurrent use.
type Watcher struct {
	set     *Set
	opts    WatchOptions
	current atomic.Pointer[snapshot]

	mu    sync.Mutex // held while files are read
	parts []*watched
}

type snapshot struct {
	pair  *tls.Certificate
	trust Trust
}

// A watched is a group of files that are replaced together.
type watched struct {
	names                 []string
	load                  func(next *snapshot) error
	seen, inUse, reported [sha256.Size]byte
	retry                 time.Time
}

// retryInterval is for refused files, which may only have been early by our clock.
const retryInterval = time.Minute

// Watch loads the files, and watches them until ctx ends.
func Watch(ctx context.Context, opts WatchOptions) (*Watcher, error) {
	if opts.Interval < 0 || opts.Cert == "" && (opts.Key != "" || len(opts.Roots)+len(opts.CRLs) == 0) {
		return nil, errors.New("pki: a Watcher needs a certificate, or roots or lists without a key, and an interval that is not negative")
	}
	opts.Key, opts.Interval = cmp.Or(opts.Key, opts.Cert), cmp.Or(opts.Interval, 2*time.Second)
	if opts.Warn == nil {
		opts.Warn = func(err error) { slog.Warn(err.Error()) }
	}
	w := &Watcher{set: cmp.Or(opts.Set, Builtin()), opts: opts}
	w.current.Store(new(snapshot))
	if opts.Cert != "" {
		w.parts = append(w.parts, &watched{names: []string{opts.Cert, opts.Key}, load: w.loadPair})
	}
	if names := slices.Concat(opts.Roots, opts.CRLs); len(names) > 0 {
		w.parts = append(w.parts, &watched{names: names, load: w.loadTrust})
	}
	if err := w.Reload(); err != nil {
		return nil, err
	}
	go w.run(ctx)
	return w, nil
}

func (w *Watcher) run(ctx context.Context) {
	ticker := time.NewTicker(w.opts.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			for _, part := range w.parts {
				if err := w.poll(part); err != nil {
					w.opts.Warn(fmt.Errorf("%w; the earlier files stay in use", err))
				}
			}
		}
	}
}

// poll returns an error once for each content that it refuses.
func (w *Watcher) poll(part *watched) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	content, before := fingerprint(part.names), part.seen
	part.seen = content
	known := content == part.reported
	if content != before || content == part.inUse || known && time.Now().Before(part.retry) {
		return nil
	}
	err := w.replace(part, content)
	if err == nil {
		return nil
	}
	part.reported, part.retry = content, time.Now().Add(retryInterval)
	if known {
		return nil
	}
	return err
}

// Reload reads the files at once, as on a signal. What fails to load stays as it was.
func (w *Watcher) Reload() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, part := range w.parts {
		err = errors.Join(err, w.replace(part, fingerprint(part.names)))
	}
	return err
}

func (w *Watcher) replace(part *watched, content [sha256.Size]byte) error {
	next := *w.current.Load()
	if err := part.load(&next); err != nil {
		return err
	}
	if fingerprint(part.names) != content {
		return fmt.Errorf("pki: %s changed while being read", part.names)
	}
	w.current.Store(&next)
	part.inUse, part.reported = content, [sha256.Size]byte{}
	return nil
}

// fingerprint goes by content, because sizes and times can miss a change. Loading reports any error.
func fingerprint(names []string) [sha256.Size]byte {
	h := sha256.New()
	for _, name := range names {
		var size int64
		f, err := os.Open(name)
		if err == nil {
			size, err = io.Copy(h, io.LimitReader(f, MaxFileSize+1))
			f.Close()
		}
		fmt.Fprintln(h, size, err)
	}
	return [sha256.Size]byte(h.Sum(nil))
}

func (w *Watcher) loadPair(next *snapshot) error {
	pair, err := w.set.LoadKeyPairWithPassword(w.opts.Cert, w.opts.Key, w.opts.Password)
	if err != nil {
		return err
	}
	if leaf, now := pair.Leaf, time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		return fmt.Errorf("pki: %s: the certificate is valid only from %s to %s", w.opts.Cert,
			leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
	}
	next.pair = &pair
	return nil
}

func (w *Watcher) loadTrust(next *snapshot) error {
	trust, err := w.set.ReadTrust(TrustFiles{Roots: w.opts.Roots, CRLs: w.opts.CRLs, Password: w.opts.Password, Warn: w.opts.Warn})
	if err != nil {
		return err
	}
	old := next.trust.CRLs
	if len(old) > 0 && len(trust.CRLs) == 0 {
		return errors.New("pki: the files no longer hold a revocation list, and only a new Watcher turns that check off")
	}
	// One CA's lapse must not hold back the revocations of another.
	if err := CheckCRLs(trust.CRLs, time.Time{}); err != nil && CheckCRLs(old, time.Time{}) == nil {
		return err
	}
	for _, crl := range trust.CRLs {
		if err := w.checkSigner(crl, slices.Concat(trust.Roots...)); err != nil {
			return err
		}
	}
	next.trust = trust
	return nil
}

// checkSigner finds damage to the list of a root. That of an intermediate can be
// checked only when a peer brings the intermediate.
func (w *Watcher) checkSigner(crl *x509.RevocationList, roots []*x509.Certificate) (err error) {
	for _, root := range roots {
		if bytes.Equal(crl.RawIssuer, root.RawSubject) && bytes.Equal(crl.AuthorityKeyId, root.SubjectKeyId) {
			if err = w.set.CheckCRLSignature(crl, root); err == nil {
				break
			}
		}
	}
	return err
}

// Certificate returns the chain and key in use, or nil if none was named. Do not modify it.
func (w *Watcher) Certificate() *tls.Certificate { return w.current.Load().pair }

// Roots returns the roots in use, or nil if none were named.
func (w *Watcher) Roots() *x509.CertPool { return w.current.Load().trust.Pool }

// CRLs returns the lists in use. The method suits tlsext.WithCRLSource.
func (w *Watcher) CRLs() []*x509.RevocationList { return w.current.Load().trust.CRLs }
