package sike

import (
	"sync/atomic"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

var schemes = []*Scheme{
	P434(), P503(), P610(), P751(),
	P434Compressed(), P503Compressed(), P610Compressed(), P751Compressed(),
}

// someSchemes is all of them, or under -short the two smallest.
func someSchemes() []*Scheme {
	if testing.Short() {
		return []*Scheme{P434(), P434Compressed()}
	}
	return schemes
}

func each(t *testing.T, schemes []*Scheme, test func(*testing.T, *Scheme)) {
	for _, s := range schemes {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// firstKey returns the key of the first known answer.
func firstKey(s *Scheme) *PrivateKey {
	return Must(s.generateKey(testenv.NewDRBG(testenv.KATSeeds().Bytes(48)).Bytes))
}

// unspent returns a copy of k that has not decapsulated yet.
func unspent(k *PrivateKey) *PrivateKey {
	return &PrivateKey{k.scheme, new(atomic.Bool), k.secrets}
}
