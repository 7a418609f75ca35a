package certpath

import (
	"sync"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/sig"
)

// A Set verifies chains of the schemes in its table.
type Set struct{ *format.Table }

// Builtin returns the set of the built-in schemes.
func Builtin() *Set { return builtin() }

var builtin = sync.OnceValue(func() *Set { return &Set{format.Builtin()} })

// With returns the set of [format.With].
func With(schemes ...sig.Scheme) *Set { return &Set{format.With(schemes...)} }
