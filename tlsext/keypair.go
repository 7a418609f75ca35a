package tlsext

import (
	"crypto/tls"

	"github.com/hybridtls/hybridtls/pki"
)

// LoadX509KeyPair is tls.LoadX509KeyPair for every built-in signature scheme.
// Package pki also reads encrypted keys, and those of your own schemes.
func LoadX509KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	return pki.LoadKeyPair(certFile, keyFile)
}

// X509KeyPair is tls.X509KeyPair for every built-in signature scheme.
func X509KeyPair(certPEMBlock, keyPEMBlock []byte) (tls.Certificate, error) {
	return pki.KeyPair(certPEMBlock, keyPEMBlock)
}
