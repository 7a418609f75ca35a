package environment

import (
	"fmt"
	"strings"
	"testing"
)

func TestEnvironment(t *testing.T) {
	for _, test := range []struct {
		variables string
		fips      bool
		want      string
	}{
		{"", false, "policy 0, 0 groups, 0 schemes, off false"},
		{"HYBRIDTLS_POLICY= Require-All ;HYBRIDTLS=on", false, "policy 2,"},
		{"HYBRIDTLS_GROUPS=x25519mlkem768, x25519,X25519;HYBRIDTLS_SCHEMES=falcon512", false, "2 groups, 1 schemes"},
		{"HYBRIDTLS_POLICY=require", false, `"require"; the valid ones are prefer, require-kex, require-all`},
		{"HYBRIDTLS_POLICY=prefer,require-all", false, "take one value each"},
		{"HYBRIDTLS_HELLO_SIZE=4k", false, "numbers from 0 to 16384"},
		{"HYBRIDTLS_HELLO_SIZE=16385", false, "numbers from 0 to 16384"},
		{"HYBRIDTLS_ANNOUNCE_CA=yes", false, "the valid ones are on, off"},
		{"HYBRIDTLS_POLICY=require-cnsa2;HYBRIDTLS_GROUPS=X25519MLKEM768", false, "group that it allows"},
		{"HYBRIDTLS=0", false, "the valid ones are on, off"},
		{"HYBRIDTLS_GROUPS=x25519,", false, `unknown value ""; the valid ones are X25519MLKEM768`},
		{"HYBRIDTLS_SCHEMES=falcon", false, "falcon512"},
		{"HYBRIDTLS_POLICY=require-kex;HYBRIDTLS_GROUPS=x25519", false, "has no post-quantum group"},
		{"HYBRIDTLS_POLICY=require-all;HYBRIDTLS_SCHEMES=ed25519", false, "has no post-quantum scheme"},
		{"HYBRIDTLS=off;HYBRIDTLS_POLICY=prefer", false, "off true"},
		{"HYBRIDTLS=off;HYBRIDTLS_POLICY=require-kex", false, "cannot be enforced"},
		{"HYBRIDTLS=off;HYBRIDTLS_REPORT=stderr", false, "have no effect"},
		{"", true, "off true"},
		{"HYBRIDTLS_POLCY=require-all", false, "rename it to HYBRIDTLS_POLICY"},
		{"HYBRIDTLS_POILCY=require-all", false, "rename it to HYBRIDTLS_POLICY"},
		{"HYBRID_TLS_CONFIG=rules.toml", false, "rename it to HYBRIDTLS_CONFIG"},
		{"hybridtls_reports=log", false, "rename it to HYBRIDTLS_REPORT"},
		{"HYBRIDTLS-REPORT=log", false, "rename it to HYBRIDTLS_REPORT"},
		{"HYBRIDTLS_PORT=tcp://10.0.0.1:443;HYBRIDTLS_SERVICE_HOST=10.0.0.1;HYBRIDTLS_PORT_443_TCP=x;HYBRIDTLS_SERVICE_PORT=443", false, "policy 0,"},
		{"HYBRIDTLS_POLICY=require-all", true, "FIPS 140 mode leaves TLS to crypto/tls"},
	} {
		env, err := readVariables(strings.Split(test.variables, ";"), test.fips)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("policy %d, %d groups, %d schemes, off %v %s", env.Policy, len(env.groups), len(env.schemes), env.Off(), env.warning)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.variables, got, test.want)
		}
	}
}

func TestSecureModeSaysThatItReadsNoVariable(t *testing.T) {
	for variable, says := range map[string]bool{"HYBRIDTLS_CONFIG=rules.toml": true, "HYBRIDTLS_POLCY=prefer": true, "HYBRIDTLS_PORT=443": false} {
		var stderr strings.Builder
		if left := trusted([]string{variable}, true, &stderr); left != nil || strings.Contains(stderr.String(), "have no effect") != says {
			t.Errorf("%s leaves %q, and prints %q", variable, left, &stderr)
		}
	}
}
