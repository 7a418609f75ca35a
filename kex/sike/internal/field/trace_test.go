package field

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

func TestTrace(t *testing.T) {
	trace.Check(t, func() []trace.Case {
		return slices.Concat(tracedKernels[P434]("p434"), tracedKernels[P503]("p503"), tracedKernels[P610]("p610"), tracedKernels[P751]("p751"))
	})
}

func tracedKernels[F Fp](prime string) []trace.Case {
	var z, x, y Element[F]
	secret := func(fill func([]byte)) {
		for _, part := range []*F{&x.re, &x.im, &y.re, &y.im} {
			words := make([]byte, 8*len(*part))
			fill(words)
			binary.Decode(words, binary.LittleEndian, part)
			(*part)[len(*part)-1] >>= 32 // below p
		}
	}
	return []trace.Case{
		{Name: prime + " mul", Secret: secret, Run: func() { z.Mul(&x, &y) }, Twin: func() { mulGeneric(&z, &x, &y) }},
		{Name: prime + " square", Secret: secret, Run: func() { z.Square(&x) }, Twin: func() { squareGeneric(&z, &x) }},
		{Name: prime + " fpMul", Secret: secret, Run: func() { fpMul(&z.re, &x.re, &y.re) }, Twin: func() { fpMulGeneric(&z.re, &x.re, &y.re) }},
		{Name: prime + " add", Secret: secret, Run: func() { lazyAdd(&z, &x, &y) }},
		{Name: prime + " sub", Secret: secret, Run: func() { lazySub(&z, &x, &y) }, Twin: func() { lazySubGeneric(&z, &x, &y) }},
	}
}
