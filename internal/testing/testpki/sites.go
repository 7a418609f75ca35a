package testpki

import (
	"crypto/tls"
	"strings"

	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// Sites returns chains under ca that differ in the length of their names, in their schemes and in their trust anchor IDs.
func Sites(ca *tls.Certificate) (sites []tls.Certificate) {
	schemes := []sig.Scheme{sig.Ed25519(), sig.ECDSAP256(), falcon.Falcon512(), mldsa.MLDSA44(), sig.Ed25519()}
	for i, scheme := range schemes {
		sites = append(sites, Leaf(strings.Repeat("a", 1+10*i)+".example", scheme, ca))
	}
	anchor.Attach(&sites[1], must.Must(anchor.New("32473.1", nil, false)))
	anchor.Attach(&sites[4], must.Must(anchor.New("32473"+strings.Repeat(".7", 25), nil, false)))
	return sites
}
