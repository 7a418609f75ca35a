package certpath

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// AppendCertsFromPEM is [Set.LoadPool] for a pool that exists. It adds nothing if it returns an error.
func (s *Set) AppendCertsFromPEM(pool *x509.CertPool, pem []byte) error {
	if pool == nil {
		return errors.New("pki: cannot add roots to a nil pool; use x509.NewCertPool")
	}
	file, err := s.ParseFile("roots", pem)
	if err != nil {
		return err
	}
	return addRootsOnly(pool, file)
}

// LoadPool returns a new pool of the roots in the files, read as [Set.ReadTrust]
// reads them. A file that has a revocation list is an error.
func (s *Set) LoadPool(files ...string) (*x509.CertPool, error) {
	opened, err := s.openAll(files, nil)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if err := addRootsOnly(pool, opened...); err != nil {
		return nil, err
	}
	return pool, nil
}

// TrustFiles name the files by which peers are judged.
type TrustFiles struct {
	Roots    []string    // of roots, and perhaps revocation lists too
	CRLs     []string    // of revocation lists
	Password []byte      // of those that are PKCS #12
	Warn     func(error) // is told of each root that is skipped or stranded; if nil, slog's default logger is

	// Purpose is x509.ExtKeyUsageServerAuth or x509.ExtKeyUsageClientAuth if the pool
	// will judge only that kind of peer. Whatever the trust settings withhold from
	// that purpose is then left out, and the settings for the other are ignored.
	Purpose x509.ExtKeyUsage
}

// Trust is what [TrustFiles] hold.
type Trust struct {
	Pool *x509.CertPool // nil, which stands for the system's roots, if no file of roots was named
	CRLs []*x509.RevocationList

	// Roots has the usable certificates of each file of roots, whatever their trust settings.
	Roots [][]*x509.Certificate
}

// ReadTrust reads roots and revocation lists. It honours the settings of TRUSTED
// CERTIFICATE blocks. It skips a root that cannot be used, as for its algorithm,
// with a warning, and [Set.Verify] names that root if a chain needs it. A damaged
// root is an error, and so is a file that has only unusable ones.
func (s *Set) ReadTrust(files TrustFiles) (Trust, error) {
	opened, err := s.openAll(slices.Concat(files.Roots, files.CRLs), files.Password)
	if err != nil {
		return Trust{}, err
	}
	var trust Trust
	if len(files.Roots) > 0 {
		if trust.Pool, trust.Roots, err = PoolOf(opened[:len(files.Roots)], files.Purpose, files.Warn); err != nil {
			return Trust{}, err
		}
	}
	for i, file := range opened {
		read := file.CRLs
		if i < len(files.Roots) {
			read = file.AnyCRLs
		}
		crls, err := read()
		if err != nil {
			return Trust{}, err
		}
		trust.CRLs = append(trust.CRLs, crls...)
	}
	if warning := Stranded(trust.Pool, trust.CRLs); warning != nil {
		orLog(files.Warn)(warning)
	}
	return trust, nil
}

func (s *Set) openAll(names []string, password []byte) (files []*format.File, err error) {
	for _, name := range names {
		file, err := s.ReadFile(name)
		if err == nil {
			file, err = file.Unlock(password)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func addRootsOnly(pool *x509.CertPool, files ...*format.File) (err error) {
	for i, f := range files {
		if files[i], err = f.Unlock(nil); err != nil {
			return err
		}
		if crls, err := files[i].AnyCRLs(); crls != nil || err != nil {
			return format.Within(f.Name, errors.New("it holds a revocation list, which a pool of roots would ignore; "+
				"read it with pki.LoadTrust, or move the list to a file of its own"))
		}
	}
	_, err = addRoots(pool, files, x509.ExtKeyUsageAny, nil)
	return err
}

func orLog(warn func(error)) func(error) {
	if warn == nil {
		return func(err error) { slog.Warn(err.Error()) }
	}
	return warn
}

// ErrNoRootLeft is about files that are whole, and distrust all their roots. [PoolOf] returns its results with it.
var ErrNoRootLeft = errors.New("the trust settings leave no root that is trusted for TLS in this role")

// addRoots reads all the files first, since one may distrust what another has.
func addRoots(pool *x509.CertPool, files []*format.File, purpose x509.ExtKeyUsage, warn func(error)) (byFile [][]*x509.Certificate, err error) {
	wanted := purposesOf([]x509.ExtKeyUsage{purpose})
	if wanted == 0 {
		return nil, errors.New("pki: the purpose of a pool must be to judge servers, clients or both")
	}
	l := ledgers.Of(pool)
	r := restrictions{make(map[[2]string]purposes), make(map[string][]format.Entry)}
	maps.Copy(r.withheld, l.restrictions.withheld)
	maps.Copy(r.byName, l.restrictions.byName)
	var warnings []error
	for _, f := range files {
		usable, others, err := rootsIn(f)
		if err != nil {
			return nil, err
		}
		byFile = append(byFile, usable)
		for _, e := range others {
			withheld := purposesOf(e.Withheld) & wanted
			if withheld == wanted {
				withheld = forBoth
			}
			if withheld&^r.withheldFrom(e.Cert) != 0 {
				if !isEmpty(pool) {
					return nil, format.Within(f.Name, fmt.Errorf("the trust settings of %q cannot bind the roots that the pool already has; "+
						"load all the files in one call of pki.LoadPool", format.SubjectOf(e.Cert)))
				}
				r.withheld[[2]string{string(e.Cert.RawSubject), string(e.Cert.RawSubjectPublicKeyInfo)}] |= withheld
			}
			if withheld != 0 || e.Unusable != nil {
				r.byName[string(e.Cert.RawSubject)] = append(r.byName[string(e.Cert.RawSubject)], e)
			}
			if e.Unusable != nil {
				warnings = append(warnings, e.Unusable)
			}
		}
	}
	anyLeft := len(files) == 0
	for i, roots := range byFile {
		for _, root := range roots {
			withheld := r.withheldFrom(root)
			if withheld.mayBeLeaf(root) && (forBoth &^ withheld).mayBeLeaf(root) {
				return nil, format.Within(files[i].Name, fmt.Errorf("%q is trusted for one purpose only, but a peer could present it as its own for either, "+
					"and a pool cannot tell them apart; name the purpose with --purpose or pki.TrustFiles, or take the certificate out", format.SubjectOf(root)))
			}
			anyLeft = anyLeft || withheld.narrow(root) != nil
		}
	}
	if !anyLeft {
		return byFile, format.Within(files[0].Name, ErrNoRootLeft)
	}
	if l.restrictions = r; len(r.withheld) > 0 {
		anyWithheld.Store(true)
	}
	for _, root := range slices.Concat(byFile...) {
		AddCert(pool, root)
	}
	for _, warning := range warnings {
		orLog(warn)(warning)
	}
	return byFile, nil
}

// rootsIn returns the file's usable certificates, and the entries that are unusable or have settings.
func rootsIn(f *format.File) (usable []*x509.Certificate, restricted []format.Entry, err error) {
	entries, err := f.Entries()
	if err != nil {
		return nil, nil, err
	}
	for _, e := range entries {
		if e.Unusable == nil {
			usable = append(usable, e.Cert)
		} else {
			e.Unusable = format.Within(f.Name, format.Within(fmt.Sprintf("the root %q cannot be used, and was skipped", format.SubjectOf(e.Cert)), e.Unusable))
		}
		if e.Unusable != nil || len(e.Withheld) > 0 {
			restricted = append(restricted, e)
		}
	}
	if len(usable) == 0 {
		return nil, nil, format.Within(f.Name, format.Within(fmt.Sprintf("none of its roots can be used, such as %q", format.SubjectOf(entries[0].Cert)), entries[0].Unusable))
	}
	return usable, restricted, nil
}

// PoolOf is the part of [Set.ReadTrust] that makes the pool, for files that are already open.
func PoolOf(files []*format.File, purpose x509.ExtKeyUsage, warn func(error)) (pool *x509.CertPool, byFile [][]*x509.Certificate, err error) {
	pool = x509.NewCertPool()
	byFile, err = addRoots(pool, files, purpose, warn)
	return pool, byFile, err
}
