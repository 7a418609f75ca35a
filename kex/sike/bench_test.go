//lint:file-ignore SA1019 circl deprecates its SIKE because it is broken, as ours is.

package sike

import (
	"bytes"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/cloudflare/circl/dh/sidh"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// circlExchange returns one key generation, encapsulation and decapsulation by
// circl's dh/sidh, or nil if it lacks the prime. That package is circl's faster
// way: its kem/sike computes the public key again for each decapsulation.
func circlExchange(s *Scheme) func() bool {
	id, ok := map[string]uint8{"SIKEp434": sidh.Fp434, "SIKEp503": sidh.Fp503, "SIKEp751": sidh.Fp751}[s.name[:8]]
	if !ok {
		return nil
	}
	var kem sidh.KEM
	kem.Allocate(id, rand.Reader)
	ciphertext := make([]byte, kem.CiphertextSize())
	sent, received := make([]byte, kem.SharedSecretSize()), make([]byte, kem.SharedSecretSize())
	return func() bool {
		private, public := sidh.NewPrivateKey(id, sidh.KeyVariantSike), sidh.NewPublicKey(id, sidh.KeyVariantSike)
		if private.Generate(rand.Reader) != nil {
			return false
		}
		private.GeneratePublicKey(public)
		return kem.Encapsulate(ciphertext, sent, public) == nil &&
			kem.Decapsulate(received, private, public, ciphertext) == nil && bytes.Equal(sent, received)
	}
}

func exchange(s *Scheme) bool {
	key := Must(s.GenerateKey())
	sent, ciphertext, err := s.Encapsulate(key.PublicKey())
	return err == nil && bytes.Equal(sent, Must(key.Decapsulate(ciphertext)))
}

// BenchmarkSIKE times key generation, encapsulation and decapsulation together.
// It alternates with circl's plain set of the same prime, and reports the median
// ratio of the two as x-circl.
func BenchmarkSIKE(b *testing.B) {
	for _, s := range schemes {
		b.Run(s.name, func(b *testing.B) {
			timed := func(run func() bool) float64 {
				start := time.Now()
				if !run() {
					b.Fatal("the exchange failed")
				}
				return float64(time.Since(start))
			}
			exchange(s) // builds the tables
			circl := circlExchange(s)
			var ratios []float64
			for b.Loop() {
				ours := timed(func() bool { return exchange(s) })
				if circl != nil {
					b.StopTimer()
					ratios = append(ratios, ours/timed(circl))
					b.StartTimer()
				}
			}
			if circl != nil {
				slices.Sort(ratios)
				b.ReportMetric(ratios[len(ratios)/2], "x-circl")
			}
		})
	}
}

// BenchmarkEncapsulate is what one ClientHello costs a server.
func BenchmarkEncapsulate(b *testing.B) {
	for _, s := range schemes {
		b.Run(s.name, func(b *testing.B) {
			exchange(s)
			public := firstKey(s).PublicKey()
			for b.Loop() {
				if _, _, err := s.Encapsulate(public); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
