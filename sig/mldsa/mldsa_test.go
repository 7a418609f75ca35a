package mldsa

import (
	"bytes"
	"crypto"
	"testing"

	"github.com/cloudflare/circl/sign/mldsa/mldsa44"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func TestHedgesWithEveryKey(t *testing.T) {
	all := []*scheme{scheme44, scheme65, scheme87}
	for i, s := range all {
		_, circlKey := s.set.Circl.DeriveKey(make([]byte, seedSize))
		for _, key := range []crypto.Signer{Must(s.GenerateKey()), circlKey} {
			signature := Must(s.Sign(key, nil))
			if err := s.Verify(key.Public(), nil, signature); err != nil {
				t.Errorf("%T: %v", key, err)
			}
			if bytes.Equal(signature, Must(s.Sign(key, nil))) {
				t.Errorf("%T gave the same signature twice", key)
			}
			if _, err := all[(i+1)%len(all)].Sign(key, nil); err == nil {
				t.Errorf("another set signed with the %T of %s", key, s.Name())
			}
		}
	}
}

func TestVerifiesWithAnOverwrittenKey(t *testing.T) {
	var public mldsa44.PublicKey
	var earlier []byte
	for range 2 {
		key := Must(scheme44.GenerateKey())
		Succeed(public.UnmarshalBinary(Must(scheme44.MarshalPublicKey(key.Public()))))
		if scheme44.Verify(&public, nil, earlier) == nil {
			t.Error("took a signature of the key that was overwritten")
		}
		earlier = Must(scheme44.Sign(key, nil))
		if err := scheme44.Verify(&public, nil, earlier); err != nil {
			t.Error(err)
		}
	}
}
