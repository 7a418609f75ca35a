package rebuilt_test

import (
	"crypto/tls"
	"errors"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// askingForKeys returns a config in the shape of Caddy's, which has both callbacks even if ECH is off.
func askingForKeys(chosen *tls.Config, keys []tls.EncryptedClientHelloKey, err error) *tls.Config {
	return &tls.Config{
		GetConfigForClient:          func(*tls.ClientHelloInfo) (*tls.Config, error) { return chosen, nil },
		GetEncryptedClientHelloKeys: func(*tls.ClientHelloInfo) ([]tls.EncryptedClientHelloKey, error) { return keys, err },
	}
}

func TestQUICServerThatAsksForECHKeys(t *testing.T) {
	needAll(t)
	client, server := configs(falconPKI())
	c := tryQUIC(t, client, askingForKeys(server, nil, nil))
	WantEqual(t, "without keys", [2]any{c.err, c.report().PostQuantumAuthentication}, [2]any{nil, true})

	keys := testpki.UseECH(client)
	c = tryQUIC(t, client, askingForKeys(server, keys, nil))
	WantEqual(t, "with keys", [3]any{c.err, c.ECHAccepted, c.report().PostQuantumAuthentication}, [3]any{nil, true, true})
	WantError(t, tryQUIC(t, client, askingForKeys(server, keys, errors.New("no keys today"))).err, "internal error")
}

func TestRoundTripsAreSavedFromTheEnvironment(t *testing.T) {
	if !inProcessWith(t, "HYBRIDTLS_HELLO_SIZE=4000", "HYBRIDTLS_ANNOUNCE_CA=on") {
		return
	}
	h := falconPKI()
	client, server := configs(h)
	client.RootCAs = testpki.Pool(&h.Root, h.Intermediate)
	server.ClientCAs = client.RootCAs
	onTCP, _ := connect(t, tls.Client, client, tls.Server, server)
	WantEqual(t, "TCP is padded", onTCP.report().Messages[0].Bytes > 2000, false)
	for _, m := range tryQUIC(t, client, server).report().Messages {
		switch m.Name {
		case "ClientHello":
			WantEqual(t, "the hello's size", m.Bytes, 4000)
		case "Certificate":
			WantEqual(t, "the "+m.From+" has sent only its leaf", m.Bytes < len(h.Server.Leaf.Raw)+200, true)
		}
	}
	WantEqual(t, "certificates", len(onTCP.PeerCertificates), 2)
}

func TestCNSA2FromTheEnvironment(t *testing.T) {
	if !inProcessWith(t, "HYBRIDTLS_POLICY=require-cnsa2") {
		return
	}
	client, server := configs(pkifixture.NewChains(mldsa.MLDSA87()))
	c := tryQUIC(t, client, server)
	WantEqual(t, "outcome", [3]any{c.err, c.report().Group, c.CipherSuite}, [3]any{nil, "MLKEM1024", tls.TLS_AES_256_GCM_SHA384})
	client, server = configs(falconPKI())
	WantEqual(t, "Falcon passes", tryQUIC(t, client, server).err == nil, false)
}
