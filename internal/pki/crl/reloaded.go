package crl

import (
	"crypto/x509"
	"time"
)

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
	list := IndexOf(crl)
	list.mu.Lock()
	defer list.mu.Unlock()
	for _, tried := range list.signers {
		keys = append(keys, &x509.Certificate{RawSubjectPublicKeyInfo: []byte(tried.keyInfo.Value())})
	}
	return keys
}
