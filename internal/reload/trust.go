package reload

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/pemfile"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// A trustFile is the last good roots of one file, and its last good lists.
type trustFile struct {
	name     string
	hasRoots bool
	roots    *format.File
	entries  []format.Entry // of those roots
	crls     []*x509.RevocationList
}

func (s *Store) loadTrust(f *trustFile) (func() error, error) {
	var entries []format.Entry
	var crls []*x509.RevocationList
	file, err := s.open(f.name)
	rootsErr, listsErr := err, err
	if err == nil {
		crls, listsErr = file.CRLs()
	}
	if err == nil && f.hasRoots {
		// Such a file need have no lists. If it has no roots either, it is damaged.
		if entries, rootsErr = file.Entries(); errors.Is(listsErr, format.ErrNotInFile) {
			listsErr = rootsErr
		}
	}
	if listsErr != nil && s.started() {
		crls = s.salvage(f)
	}
	return func() error {
		f.crls = crls
		if entries != nil {
			rootsErr = s.takeRoots(f, file, entries)
		}
		return cmp.Or(rootsErr, listsErr)
	}, nil
}

func (s *Store) open(name string) (file *format.File, err error) {
	var password []byte
	if s.sources.Password != nil {
		if password, err = s.sources.Password(); err != nil {
			return nil, err
		}
	}
	if file, err = s.sources.Set.ReadFile(name); err != nil {
		return nil, err
	}
	return file.Unlock(password)
}

// salvage returns the lists in the whole PEM blocks of a damaged file, and those that it had of other series.
func (s *Store) salvage(f *trustFile) (crls []*x509.RevocationList) {
	if info, err := os.Stat(f.name); err != nil || info.Size() > format.MaxFileSize {
		return f.crls
	}
	content, _ := os.ReadFile(f.name)
	found := make(map[seriesID]bool)
	for _, block := range pemfile.WholeBlocks(content) {
		if file, err := s.sources.Set.ParseFile(f.name, block.Bytes); err == nil {
			whole, _ := file.CRLs()
			for _, crl := range whole {
				crls, found[(&list{RevocationList: crl}).seriesID()] = append(crls, crl), true
			}
		}
	}
	for _, crl := range f.crls {
		if !found[(&list{RevocationList: crl}).seriesID()] {
			crls = append(crls, crl)
		}
	}
	return crls
}

// takeRoots keeps the pool if only the file's lists have changed.
func (s *Store) takeRoots(f *trustFile, file *format.File, entries []format.Entry) error {
	if slices.EqualFunc(entries, f.entries, sameEntry) {
		return nil
	}
	before := *f
	f.roots, f.entries = file.OnlyCertificates(), entries
	if !s.started() { // the pool needs all the files
		return nil
	}
	err := s.replace(func(c *Credentials) error {
		if err := s.buildPool(c); err != nil {
			return err
		}
		if err := c.CheckRoots(); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		return nil
	})
	if err != nil {
		*f = before
	}
	return err
}

func sameEntry(a, b format.Entry) bool {
	return a.Cert.Equal(b.Cert) && slices.Equal(a.Withheld, b.Withheld)
}

// buildPool reads all the files of roots as one, since one may distrust what another has.
func (s *Store) buildPool(c *Credentials) (err error) {
	var files []*format.File
	for _, f := range s.files[:len(s.sources.Roots)] {
		files = append(files, f.roots)
	}
	if files != nil {
		c.Pool, c.Roots, err = certpath.PoolOf(files, s.sources.Peer, s.sources.Warn)
	}
	if errors.Is(err, certpath.ErrNoRootLeft) && s.started() { // to refuse the files would keep those roots trusted
		s.sources.Warn(fmt.Errorf("%w, so every peer is refused", err))
		return nil
	}
	return err
}

// CheckRoots fails if there are roots, and every one has expired.
func (c *Credentials) CheckRoots() error {
	var last time.Time
	for _, root := range slices.Concat(c.Roots...) {
		if root.NotAfter.After(last) {
			last = root.NotAfter
		}
	}
	if c.Pool != nil && time.Now().After(last) {
		return fmt.Errorf("the last of the roots expired on %s", stamp(last))
	}
	return nil
}
