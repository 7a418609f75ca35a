package main

import (
	"errors"
	"strings"
	"testing"
)

func TestLookupScheme(t *testing.T) {
	if scheme, err := lookupScheme("P256_Falcon512"); err != nil || scheme.Name() != "p256_falcon512" {
		t.Errorf("got %v, %v", scheme, err)
	}
	for typed, want := range map[string]string{
		"Falcon-1024": "falcon1024",
		"ML-DSA-65":   "mldsa65",
		"flacon512":   "falcon512",
		"ecdsa":       "ecdsa_secp256r1_sha256",
		"rsa":         "rsa_pss_rsae_sha256",
	} {
		_, err := lookupScheme(typed)
		if _, usage := errors.AsType[usageError](err); !usage || !strings.Contains(err.Error(), "did you mean "+want+",") {
			t.Errorf("%s: got %v, want a usage error that offers %s first", typed, err, want)
		}
	}
}
