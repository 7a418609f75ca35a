package falcon

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// BenchmarkFalcon measures Falcon beside its yardstick, one P-256 verification.
func BenchmarkFalcon(b *testing.B) {
	message := make([]byte, 130) // as in a TLS CertificateVerify
	run := func(name string, op func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Succeed(op())
			}
		})
	}

	digest := sha256.Sum256(message)
	p256 := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	p256Signature := Must(ecdsa.SignASN1(rand.Reader, p256, digest[:]))
	run("p256/verify", func() error {
		if !ecdsa.VerifyASN1(&p256.PublicKey, digest[:], p256Signature) {
			return errMismatch
		}
		return nil
	})

	for _, s := range []*Scheme{falcon512, falcon1024} {
		key := Must(s.GenerateKey()).(*PrivateKey)
		signature := Must(s.Sign(key, message))
		run(s.name+"/sign", func() error {
			_, err := s.Sign(key, message)
			return err
		})
		run(s.name+"/verify", func() error { return s.Verify(key.public, message, signature) })
		run(s.name+"/parse+verify", func() error {
			return s.Verify(Must(s.NewPublicKey(key.public.encoded)), message, signature)
		})
		run(s.name+"/load", func() error {
			_, err := s.NewPrivateKey(key.secret.encoded)
			return err
		})
		run(s.name+"/keygen", func() error {
			_, err := s.GenerateKey()
			return err
		})
	}
}
