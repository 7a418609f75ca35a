package whole_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/testpki"
	"github.com/hybridtls/hybridtls/report"
)

// askingForKeys returns a config in the shape of Caddy's, which has both callbacks even if ECH is off.
func askingForKeys(chosen *tls.Config, keys []tls.EncryptedClientHelloKey, err error) *tls.Config {
	return &tls.Config{
		GetConfigForClient:          func(*tls.ClientHelloInfo) (*tls.Config, error) { return chosen, nil },
		GetEncryptedClientHelloKeys: func(*tls.ClientHelloInfo) ([]tls.EncryptedClientHelloKey, error) { return keys, err },
	}
}

func TestQUICLeavesTheEngineOnlyIfThereAreECHKeys(t *testing.T) {
	log := filepath.Join(t.TempDir(), "tls.jsonl")
	if inProcessWith(t, "HYBRIDTLS_POLICY=require-kex", "HYBRIDTLS_REPORT="+log) {
		client, server := configs(falconPKI())
		c := tryQUIC(t, client, askingForKeys(server, nil, nil))
		equal(t, "without keys", [2]any{c.err, c.report().PostQuantumAuthentication}, [2]any{nil, true})

		client, server = configs(ecdsaPKI())
		keys := testpki.UseECH(client)
		c = tryQUIC(t, client, askingForKeys(server, keys, nil))
		equal(t, "with keys", [2]any{c.err, c.ECHAccepted}, [2]any{nil, true})

		wantError(t, tryQUIC(t, client, askingForKeys(server, keys, errors.New("no keys today"))).err, "internal error")

		server.CurvePreferences = []tls.CurveID{tls.X25519}
		wantError(t, tryQUIC(t, client, askingForKeys(server, keys, nil)).err, "(remote)")
		return
	}
	var served []string
	for line := range strings.Lines(string(must(os.ReadFile(log)))) {
		var r report.Report
		equal(t, "error", json.Unmarshal([]byte(line), &r), nil)
		if r.Role == "server" {
			served = append(served, fmt.Sprint(r.Engine, " ", r.Error == ""))
		}
	}
	equal(t, "the server's reports", strings.Join(served, ", "), "hybridtls true, crypto/tls true, hybridtls false, crypto/tls false")
}

func TestECHServerNamesWhatItCannotUse(t *testing.T) {
	if !inProcessWith(t, "HYBRIDTLS_POLICY=require-all") {
		return
	}
	client, server := configs(ecdsaPKI())
	server.EncryptedClientHelloKeys = testpki.UseECH(new(tls.Config))
	wantError(t, tryQUIC(t, client, server).err, "(remote)") // and not a timeout

	client, server = configs(falconPKI())
	chain := server.Certificates[0]
	server.Certificates, server.GetCertificate = nil, func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &chain, nil }
	server.EncryptedClientHelloKeys = testpki.UseECH(new(tls.Config))
	_, s := try(tls.Client, client, tls.Server, server)
	wantError(t, s.err, "Encrypted Client Hello")
}
