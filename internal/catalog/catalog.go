// Package catalog lists the groups and suites that the module has, SIKE included, for the programs
// that look one up by name. SIKE is broken, and tlsext never imports this.
package catalog

import (
	"slices"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/ciphers/cham"
	"github.com/hybridtls/hybridtls/ciphers/lea"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/kex/mceliece"
	"github.com/hybridtls/hybridtls/kex/newhope"
	"github.com/hybridtls/hybridtls/kex/ntruplus"
	"github.com/hybridtls/hybridtls/kex/smaugt"
	"github.com/hybridtls/hybridtls/kex/x448sike"
)

// Groups returns the default groups, then the other sound ones, then the broken ones.
// It leaves out the group of kex/mceliece, which needs the server's key beforehand.
func Groups() []hybrid.Group {
	return slices.Concat(kex.All(), newhope.All(), ntruplus.All(), smaugt.All(), x448sike.All())
}

// Named returns [Groups] and the group of kex/mceliece, for their names and sizes.
// That one is for a key which no server has, so replace it before a handshake.
func Named() []hybrid.Group {
	return append(Groups(), mceliece.ClientGroup(new(mceliece.PublicKey)))
}

// Suites returns the built-in cipher suites, and then those for research.
func Suites() []ciphers.Suite {
	return append(ciphers.Default(), lea.LEA128GCM(), lea.LEA256GCM(), cham.CHAM128GCM())
}
