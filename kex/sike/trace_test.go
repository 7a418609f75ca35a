package sike

import (
	"testing"

	"github.com/hybridtls/hybridtls/internal/trace"
)

func TestTrace(t *testing.T) {
	trace.Check(t, func() []trace.Case {
		return []trace.Case{{Name: schemes[0].name, Run: func() { exchange(schemes[0]) }}}
	})
}
