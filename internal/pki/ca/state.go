package ca

import (
	"crypto"
	"fmt"

	"github.com/hybridtls/hybridtls/sig"
)

// LeftAfter returns how many signatures a stateful key had left once it had made
// this one, which must have been verified. It returns nil for any other key.
func LeftAfter(key crypto.PrivateKey, signature []byte) *uint64 {
	if counted, ok := key.(interface{ LeftAfter(signature []byte) uint64 }); ok {
		return new(counted.LeftAfter(signature))
	}
	return nil
}

// CheckState refuses a stateful key that cannot sign, or that counts more signatures
// as left than it is known to have, if that is not nil.
func CheckState(key crypto.PrivateKey, known *uint64) error {
	stateful, ok := key.(sig.StatefulKey)
	if !ok {
		return nil
	}
	left, err := stateful.SignaturesLeft()
	if err == nil && known != nil && left > *known {
		err = fmt.Errorf("pki: the key's state is %d behind a signature that it has made, as if restored from a backup, "+
			"and would repeat a one-time signature; retire this key", left-*known)
	}
	return err
}
