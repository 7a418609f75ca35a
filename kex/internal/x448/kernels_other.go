//go:build (!arm64 && !arm.6) || purego

package x448

import (
	circl "github.com/cloudflare/circl/dh/x448"
	"github.com/cloudflare/circl/math/fp448"
)

func mul(z, x, y *element) { fp448.Mul(z, x, y) }
func square(z, x *element) { fp448.Sqr(z, x) }

// Multiply sets product to private times point, and reports whether that is not zero.
func Multiply(product, private, point *[Size]byte) bool {
	circl.Shared((*circl.Key)(product), (*circl.Key)(private), (*circl.Key)(point))
	return !isZero(product)
}
