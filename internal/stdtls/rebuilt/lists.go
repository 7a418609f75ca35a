package rebuilt

import (
	"bytes"
	"crypto/x509"
	"slices"

	"github.com/hybridtls/hybridtls/internal/journal"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

// listsInRoots keeps crypto/x509 from ignoring the revocation lists in a file that a program loads as roots.
type listsInRoots struct{}

// Read returns the lists in PEM text. If one is damaged, the pool must take none of its roots.
func (listsInRoots) Read(text []byte) (lists []*x509.RevocationList, ok bool) {
	if !bytes.Contains(text, []byte("X509 CRL-----")) {
		return nil, true
	}
	file, err := certpath.Builtin().ParseFile("a file of roots", text)
	if err == nil {
		lists, err = file.CRLs()
	}
	if err != nil {
		journal.Say("%s; none of its roots is trusted, because its revocation lists cannot be read", safetext.Line(err.Error()))
	}
	return lists, err == nil
}

// Check is for the paths that crypto/x509 has built for the program itself, or for crypto/tls.
func (listsInRoots) Check(paths [][]*x509.Certificate, opts x509.VerifyOptions, lists []*x509.RevocationList) ([][]*x509.Certificate, error) {
	known := judge.Facts{Certificates: slices.Concat(paths...), Paths: paths, Fresh: true}
	verdict := judge.Judge(&known, judge.Prefer, &judge.Trust{Set: certpath.Builtin(), Bound: lists, VerifyOptions: certpath.VerifyOptions{
		Roots: opts.Roots, CurrentTime: opts.CurrentTime, KeyUsages: opts.KeyUsages, WideHosts: true,
	}})
	return verdict.Paths, verdict.Err
}

func (pools) Lists(pool *x509.CertPool) (*x509.CertPool, []*x509.RevocationList) {
	return any(pool).(patchedPool).HybridTLSSplit()
}
