package rebuilt

import (
	"crypto/tls"
	"strings"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/kex"
)

// disabledByGODEBUG returns the groups that an operator has turned off, as is done
// for a network that drops large hellos. The defaults of an old go line are not in
// the variable, and do not count: the program has been rebuilt to get these groups.
func disabledByGODEBUG(godebug string) (ids []tls.CurveID) {
	if !strings.Contains(godebug, "mlkem=0") {
		return nil
	}
	off := func(name string) bool { return buildinfo.GODEBUG(godebug, name) == "0" }
	for _, group := range kex.All() {
		withNISTCurve := group.ID == tls.SecP256r1MLKEM768 || group.ID == tls.SecP384r1MLKEM1024
		if settings.PostQuantum(group) && off("tlsmlkem") || withNISTCurve && off("tlssecpmlkem") {
			ids = append(ids, group.ID)
		}
	}
	return ids
}
