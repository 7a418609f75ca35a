package bench

import (
	"context"
	"crypto/rand"
	"math"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/internal/engine/record"
)

// A Bulk is how fast one core protects full records under a suite, in memory.
// The rates are medians, in millions of bytes a second.
type Bulk struct {
	Suite string  `json:"suite"`
	Seal  float64 `json:"seal_mb_per_second"`
	Open  float64 `json:"open_mb_per_second"`
	Error string  `json:"error,omitempty"`
}

// measureBulk seals one record again and again, which protects nothing and needs no fresh nonce.
func measureBulk(ctx context.Context, suite ciphers.Suite) Bulk {
	const records = 32 // between two readings of the clock
	key := make([]byte, suite.KeySize)
	rand.Read(key)
	aead, err := suite.NewAEAD(key)
	if err != nil {
		return Bulk{Suite: suite.Name, Error: err.Error()}
	}
	var sealed []byte
	nonce, header, text := make([]byte, aead.NonceSize()), make([]byte, record.HeaderSize), make([]byte, record.MaxPlaintext+1)
	repeat := func(name string, step func() error) operation {
		return operation{name, func() (err error) {
			for i := 0; i < records && err == nil; i++ {
				err = step()
			}
			return err
		}}
	}
	times := timeOperations(ctx, suite.Name,
		repeat("seal", func() error { sealed = aead.Seal(sealed[:0], nonce, text, header); return nil }),
		repeat("open", func() error { _, err := aead.Open(text[:0], nonce, sealed, header); return err }))
	rate := func(p Primitive) float64 {
		if p.Microseconds == 0 { // it failed, or the clock is too coarse
			return 0
		}
		return math.Round(10*records*record.MaxPlaintext/p.Microseconds) / 10
	}
	return Bulk{suite.Name, rate(times[0]), rate(times[1]), times[0].Error}
}
