package fft

import (
	"testing"

	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

func TestTrace(t *testing.T) {
	p, a := make(Poly, 256), make(Poly, 256)
	secret := func(fill func([]byte)) {
		bytes := make([]byte, 2*len(p))
		fill(bytes)
		for i := range a {
			a[i] = Complex{float64(int8(bytes[2*i])), float64(int8(bytes[2*i+1]))}
		}
		copy(p, a)
	}
	one, many := mergeRoots[1:2], mergeRoots[16:32]
	trace.Check(t, func() []trace.Case {
		return []trace.Case{
			{Name: "split, one root", Secret: secret, Run: func() { split(p, a, one) }, Twin: func() { splitGeneric(p, a, one) }},
			{Name: "split", Secret: secret, Run: func() { split(p, a, many) }, Twin: func() { splitGeneric(p, a, many) }},
			{Name: "merge, one root", Secret: secret, Run: func() { merge(p, one) }, Twin: func() { mergeGeneric(p, one) }},
			{Name: "merge", Secret: secret, Run: func() { merge(p, many) }, Twin: func() { mergeGeneric(p, many) }},
			{Name: "mul", Secret: secret, Run: func() { mul(p, p, a) }, Twin: func() { mulGeneric(p, p, a) }},
			{Name: "addMul", Secret: secret, Run: func() { addMul(p, a, a) }, Twin: func() { addMulGeneric(p, a, a) }},
			{Name: "addMulDiff", Secret: secret, Run: func() { addMulDiff(p, p, a, a) }, Twin: func() { addMulDiffGeneric(p, p, a, a) }},
		}
	})
}
