package modq

import (
	"testing"

	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

func TestTrace(t *testing.T) {
	a, b := make([]uint16, 512), make([]uint16, 512)
	secret := func(fill func([]byte)) {
		bytes := make([]byte, 2*len(a))
		fill(bytes)
		for i := range a {
			a[i], b[i] = uint16(bytes[2*i])*(Q/255), uint16(bytes[2*i+1])*(Q/255)
		}
	}
	trace.Check(t, func() []trace.Case {
		return []trace.Case{
			{Name: "ntt", Secret: secret, Run: func() { ntt(a) }, Twin: func() { nttGeneric(a) }},
			{Name: "inverse", Secret: secret, Run: func() { inverse(a) }, Twin: func() { inverseGeneric(a) }},
			{Name: "mul", Secret: secret, Run: func() { mulValues(a, b) }, Twin: func() { mulGeneric(a, b) }},
			{Name: "distance", Secret: secret, Run: func() { squaredDistance(a, b) }, Twin: func() { squaredDistanceGeneric(a, b) }},
		}
	})
}
