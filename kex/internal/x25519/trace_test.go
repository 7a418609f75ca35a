package x25519

import (
	"testing"

	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

func TestTrace(t *testing.T) {
	var out, private, point [32]byte
	secret := func(fill func([]byte)) {
		fill(private[:])
		fill(point[:])
	}
	trace.Check(t, func() []trace.Case {
		return []trace.Case{
			{Name: "base", Secret: secret, Run: func() { Base(&out, &private) }, Twin: func() { basePortable(&out, &private) }},
			{Name: "multiply", Secret: secret, Run: func() { Multiply(&out, &private, &point) }, Twin: func() { multiplyPortable(&out, &private, &point) }},
			{Name: "exchange", Secret: secret, Run: func() { Exchange(new([32]byte), &out, &private, &point) }},
		}
	})
}
