// Package catalog lists every group that the module has, SIKE included, for the
// programs that look one up by name. SIKE is broken, and tlsext never imports this.
package catalog

import (
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/kex/x448sike"
)

// Groups returns the default groups, then the other sound ones, then the broken ones.
func Groups() []hybrid.Group { return append(kex.All(), x448sike.All()...) }
