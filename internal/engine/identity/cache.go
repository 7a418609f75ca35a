// Package identity chooses the certificate that we present, and puts a peer's before the judge.
package identity

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"reflect"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
)

// The same few certificates come back in handshake after handshake. The cache
// holds their parsed form, and no verdict about them.
const (
	maxCached     = 256
	maxCachedSize = 16 << 10
)

type parsed struct {
	set  *certpath.Set // which decided how the key was parsed
	cert *x509.Certificate
	key  comparableKey // a copy of an opaque key, which a program could overwrite through its pointer
}

type comparableKey interface{ Equal(crypto.PublicKey) bool }

// witness returns a copy of a key that [copyOf] shares, or nil.
func witness(key crypto.PublicKey) comparableKey {
	switch key.(type) {
	case *ecdsa.PublicKey, *rsa.PublicKey:
	case comparableKey:
		if v := reflect.ValueOf(key); v.Kind() == reflect.Pointer && !v.IsNil() {
			copied := reflect.New(v.Type().Elem())
			copied.Elem().Set(v.Elem())
			return copied.Interface().(comparableKey)
		}
	}
	return nil
}

var cache = struct {
	sync.RWMutex
	byDER map[string]parsed
}{byDER: make(map[string]parsed)}

// Parse returns the certificate that der encodes, in a copy that a program may see and change.
func Parse(set *certpath.Set, der []byte) (*x509.Certificate, error) {
	cert, err := Peek(set, der)
	if err != nil {
		return nil, err
	}
	return copyOf(cert), nil
}

// Peek is [Parse] for a caller that only reads the result, which all connections share.
func Peek(set *certpath.Set, der []byte) (*x509.Certificate, error) {
	cache.RLock()
	hit := cache.byDER[string(der)]
	cache.RUnlock()
	if hit.set == set && (hit.key == nil || hit.key.Equal(hit.cert.PublicKey)) {
		return hit.cert, nil
	}
	cert, err := set.ParseCertificate(bytes.Clone(der))
	if err != nil {
		return withUnusableKey(der, err)
	}
	if len(der) > maxCachedSize {
		return cert, nil
	}
	cache.Lock()
	defer cache.Unlock()
	makeRoom(time.Now())
	cache.byDER[string(der)] = parsed{set, cert, witness(cert.PublicKey)}
	return cert, nil
}

// makeRoom also looks at a few entries at random, so that short-lived certificates do not fill the cache.
func makeRoom(now time.Time) {
	looks := 16
	for der, old := range cache.byDER {
		if len(cache.byDER) >= maxCached || now.After(old.cert.NotAfter) {
			delete(cache.byDER, der)
		}
		if looks--; looks == 0 {
			break
		}
	}
}

// withUnusableKey returns a certificate that has only its key against it, and otherwise err.
// Its key is left nil if we cannot read it, since a spare in a chain does no harm.
func withUnusableKey(der []byte, err error) (*x509.Certificate, error) {
	cert, stdErr := x509.ParseCertificate(bytes.Clone(der))
	if stdErr != nil {
		return nil, err
	}
	if _, isRSA := cert.PublicKey.(*rsa.PublicKey); !isRSA { // whose size [ParsePeer] refuses
		cert.PublicKey = nil
	}
	return cert, nil
}
