package falcon

import (
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

// The cost of a signature varies with its random input by about 1%.
func TestTrace(t *testing.T) {
	trace.Check(t, func() []trace.Case {
		key, message := Must(falcon512.GenerateKey()).(*PrivateKey), make([]byte, 130)
		var signature []byte
		return []trace.Case{
			{Name: "signing", Run: func() { signature = Must(falcon512.Sign(key, message)) }},
			{Name: "verification", Run: func() { Must(0, falcon512.Verify(key.public, message, signature)) }},
		}
	})
}
