// Package x448sike has the TLS groups that pair X448 or X25519 with SIKE. SIKE is
// broken, so each hybrid is as strong as X448 or X25519 alone. The groups run only
// where named, are never reported as post-quantum, and fail a policy that requires it.
//
// Each ClientHello with such a share costs a server milliseconds of CPU before
// the client has proved anything.
//
// x448_sikep610 and the two X25519 groups are those of Open Quantum Safe. The
// others have code points for private use, which no other software knows.
package x448sike

import (
	"crypto/tls"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/sike"
)

func group(id tls.CurveID, name string, curve hybrid.Group, scheme *sike.Scheme) hybrid.Group {
	return hybrid.Group{ID: id, Name: name, KEM: hybrid.Combine(curve.KEM, scheme), Class: hybrid.Broken}
}

var (
	x448p434           = group(0xFEC0, "x448_sikep434", classical.X448(), sike.P434())
	x448p503           = group(0xFEC1, "x448_sikep503", classical.X448(), sike.P503())
	x448p610           = group(0x2FA1, "x448_sikep610", classical.X448(), sike.P610())
	x448p751           = group(0xFEC3, "x448_sikep751", classical.X448(), sike.P751())
	x448p434Compressed = group(0xFEC4, "x448_sikep434_compressed", classical.X448(), sike.P434Compressed())
	x448p503Compressed = group(0xFEC5, "x448_sikep503_compressed", classical.X448(), sike.P503Compressed())
	x448p610Compressed = group(0xFEC6, "x448_sikep610_compressed", classical.X448(), sike.P610Compressed())
	x448p751Compressed = group(0xFEC7, "x448_sikep751_compressed", classical.X448(), sike.P751Compressed())
	x25519p434         = group(0x2F27, "x25519_sikep434", classical.X25519(), sike.P434())
	x25519p503         = group(0x2FA0, "x25519_sikep503", classical.X25519(), sike.P503())
)

// All returns every group of this package.
func All() []hybrid.Group {
	return []hybrid.Group{
		x448p434,
		x448p503,
		x448p610,
		x448p751,
		x448p434Compressed,
		x448p503Compressed,
		x448p610Compressed,
		x448p751Compressed,
		x25519p434,
		x25519p503,
	}
}

// X448SIKEp434 returns x448_sikep434.
func X448SIKEp434() hybrid.Group { return x448p434 }

// X448SIKEp503 returns x448_sikep503.
func X448SIKEp503() hybrid.Group { return x448p503 }

// X448SIKEp610 returns Open Quantum Safe's x448_sikep610.
func X448SIKEp610() hybrid.Group { return x448p610 }

// X448SIKEp751 returns x448_sikep751.
func X448SIKEp751() hybrid.Group { return x448p751 }

// X448SIKEp434Compressed returns x448_sikep434_compressed.
func X448SIKEp434Compressed() hybrid.Group { return x448p434Compressed }

// X448SIKEp503Compressed returns x448_sikep503_compressed.
func X448SIKEp503Compressed() hybrid.Group { return x448p503Compressed }

// X448SIKEp610Compressed returns x448_sikep610_compressed.
func X448SIKEp610Compressed() hybrid.Group { return x448p610Compressed }

// X448SIKEp751Compressed returns x448_sikep751_compressed.
func X448SIKEp751Compressed() hybrid.Group { return x448p751Compressed }

// X25519SIKEp434 returns Open Quantum Safe's x25519_sikep434.
func X25519SIKEp434() hybrid.Group { return x25519p434 }

// X25519SIKEp503 returns Open Quantum Safe's x25519_sikep503.
func X25519SIKEp503() hybrid.Group { return x25519p503 }
