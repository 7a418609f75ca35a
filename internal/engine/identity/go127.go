//go:build go1.27

package identity

import "crypto/x509"

func copyNewerFields(c *x509.Certificate, copyBytes func([]byte) []byte) {
	c.RawSignatureAlgorithm = copyBytes(c.RawSignatureAlgorithm)
}
