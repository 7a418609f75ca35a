package tlsext_test

import (
	"crypto/tls"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/composite"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/sig/slhdsa"
	"github.com/hybridtls/hybridtls/sig/xmss"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestSLHDSAIsForCAsOnly(t *testing.T) { testCAOnly(t, slhdsa.Named("slhdsa_sha2_128f")) }
func TestXMSSIsForCAsOnly(t *testing.T)   { testCAOnly(t, xmss.Named("xmssmt_sha2_20_4_256")) }

func testCAOnly(t *testing.T, scheme sig.Scheme) {
	h := Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme, LeafScheme: mldsa.MLDSA44()}))
	client, server := mutualSides(h)
	c, _ := connect(t, client, server)
	WantEqual(t, "post-quantum authentication", c.report().PostQuantumAuthentication, true)

	WantError(t, tlsext.CheckClientConfig(client.Config, tlsext.WithSchemes(composite.MLDSA44P256(), scheme)), "for CAs only")
	WantError(t, tlsext.CheckServerConfig(&tls.Config{Certificates: []tls.Certificate{h.Root}}), "for CAs only")
}
