package x448

import (
	"testing"

	circl "github.com/cloudflare/circl/dh/x448"
	"github.com/cloudflare/circl/math/fp448"

	"github.com/hybridtls/hybridtls/internal/trace"
)

// eight is about as many products as a point's addition or a step of the ladder has.
func eight(product func()) {
	for range 8 {
		product()
	}
}

func TestTrace(t *testing.T) {
	var z, x, y element
	secret := func(fill func([]byte)) {
		fill(x[:])
		fill(y[:])
	}
	trace.Check(t, func() []trace.Case {
		return []trace.Case{
			{Name: "eight products", Secret: secret,
				Run:  func() { eight(func() { mul(&z, &x, &y) }) },
				Twin: func() { eight(func() { fp448.Mul(&z, &x, &y) }) }},
			{Name: "eight squares", Secret: secret,
				Run:  func() { eight(func() { square(&z, &x) }) },
				Twin: func() { eight(func() { fp448.Sqr(&z, &x) }) }},
			{Name: "base", Secret: secret,
				Run:  func() { Base((*[Size]byte)(&z), (*[Size]byte)(&x)) },
				Twin: func() { circl.KeyGen((*circl.Key)(&z), (*circl.Key)(&x)) }},
			{Name: "multiply", Secret: secret,
				Run:  func() { Multiply((*[Size]byte)(&z), (*[Size]byte)(&x), (*[Size]byte)(&y)) },
				Twin: func() { circl.Shared((*circl.Key)(&z), (*circl.Key)(&x), (*circl.Key)(&y)) }},
		}
	})
}
