//go:build !go1.27

package identity

import "crypto/x509"

func copyNewerFields(*x509.Certificate, func([]byte) []byte) {}
