package interop

import (
	"encoding/json"
	"os/exec"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// zlint knows only classical keys, and the scheme changes nothing else in a certificate.
func TestZlintFindsNothingAgainstRFC5280(t *testing.T) {
	const ca = " --ca intermediate.pem --ca-key intermediate.key"
	zlint, d := findPeer(t, "HYBRIDTLS_ZLINT", "zlint"), newDesk(t)
	d.run("cert new --scheme ecdsa_secp256r1_sha256 --intermediate --crl-url http://ca.example.com/ca.crl",
		"cert request db.example.com 10.0.0.7 ana@example.com spiffe://example.com/db --scheme ecdsa_secp256r1_sha256 --key db.key --out db.csr",
		"cert sign db.csr --purpose both --out db.pem"+ca,
		"cert renew db.pem --out renewed.pem"+ca,
		"cert revoke db.pem --reason keyCompromise --crl ca.crl"+ca)
	for _, file := range []string{"root.pem", "intermediate.pem", "server.pem", "client.pem", "db.pem", "renewed.pem", "ca.crl"} {
		cmd := exec.Command(zlint, "-includeSources", "RFC5280", file)
		cmd.Dir = d.dir
		var lints map[string]struct{ Result, Details string }
		Succeed(json.Unmarshal(Must(cmd.Output()), &lints))
		passed := 0
		for name, lint := range lints {
			switch lint.Result {
			case "pass":
				passed++
			case "warn", "error", "fatal":
				t.Errorf("%s: %s: %s %s", file, name, lint.Result, lint.Details)
			}
		}
		if passed == 0 {
			t.Errorf("%s: no check applied", file)
		}
	}
}
