package certpath

import (
	"crypto/x509"
	"slices"
	"time"
)

// This file has what package reload needs to replace roots and lists apart.

// PoolOf is the part of [Set.ReadTrust] that makes the pool, for files that are already open.
func PoolOf(files []*File, purpose x509.ExtKeyUsage, warn func(error)) (pool *x509.CertPool, byFile [][]*x509.Certificate, err error) {
	pool = x509.NewCertPool()
	byFile, err = addRoots(pool, files, purpose, warn)
	return pool, byFile, err
}

// OnlyCertificates returns the file without its other blocks, which may be large.
func (f *File) OnlyCertificates() *File {
	blocks := slices.DeleteFunc(slices.Clone(f.blocks()), func(b block) bool { return b.kind() != labelCertificate })
	return &File{f.set, f.name, f.path, func() []block { return blocks }}
}

// never is later than any time that a list can have in its encoding.
var never = time.Date(10001, 1, 1, 0, 0, 0, 0, time.UTC)

// Withdraw returns a copy of a list that is never current. Where it is authentic,
// a certificate that it covers is refused unless a current list covers it too.
func Withdraw(crl *x509.RevocationList) *x509.RevocationList {
	crl = new(*crl)
	crl.ThisUpdate = never
	return crl
}

// Withdrawn reports whether crl comes from [Withdraw].
func Withdrawn(crl *x509.RevocationList) bool { return crl.ThisUpdate.Equal(never) }

// KeysTried returns the keys with which a list's signature has been checked, each as a certificate that has nothing else.
func KeysTried(crl *x509.RevocationList) (keys []*x509.Certificate) {
	list := indexOf(crl)
	list.mu.Lock()
	defer list.mu.Unlock()
	for _, tried := range list.signers {
		keys = append(keys, &x509.Certificate{RawSubjectPublicKeyInfo: []byte(tried.keyInfo.Value())})
	}
	return keys
}
