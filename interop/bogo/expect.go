package main

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"github.com/hybridtls/hybridtls/internal/engine/outcome"
)

// expect fails the case unless got and want print alike.
func expect(what string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		broken("%s is %v, want %v", what, got, want)
	}
}

func checkWishes(f *flags, schemes []tls.SignatureScheme) {
	if f.has("expect-peer-verify-pref") {
		expect("the peer's list of schemes", schemes, codes[tls.SignatureScheme](f, "expect-peer-verify-pref"))
	}
}

// checkHandshake holds a finished handshake to the flags that start with -expect.
func checkHandshake(c conn, f *flags) {
	state := c.ConnectionState()
	s, o := outcome.Of(&state).Progress()
	peerScheme := *o.Auth.Scheme(!s.IsClient)
	for name, got := range map[string]any{
		"expect-version":                  state.Version,
		"expect-curve-id":                 uint16(state.CurveID),
		"expect-cipher":                   state.CipherSuite,
		"expect-alpn":                     state.NegotiatedProtocol,
		"expect-server-name":              state.ServerName,
		"expect-peer-signature-algorithm": uint16(peerScheme),
	} {
		if f.has(name) {
			expect(name, got, f.text(name))
		}
	}
	for name, holds := range map[string]bool{
		"expect-no-server-name":      state.ServerName == "",
		"expect-hrr":                 state.HelloRetryRequest,
		"expect-no-hrr":              !state.HelloRetryRequest,
		"expect-accept-early-data":   o.EarlyData,
		"expect-reject-early-data":   !o.EarlyData,
		"expect-no-offer-early-data": !o.EarlyData,

		"expect-peer-match-trust-anchor":    o.Anchor != "",
		"expect-no-peer-match-trust-anchor": o.Anchor == "",
	} {
		expect(name, holds || !f.has(name), true)
	}
	expect("ECH", state.ECHAccepted, f.has("expect-ech-accept"))
	expect("resumption", state.DidResume, f.resuming && !f.has("expect-session-miss"))
	if name := "expect-peer-available-trust-anchors"; f.has(name) {
		expect("the server's list of trust anchors", o.AvailableAnchors, anchors(f, name))
	}
	if f.has("expect-ocsp-response") {
		expect("the OCSP response", state.OCSPResponse, f.bytes("expect-ocsp-response"))
	}
	if f.has("expect-signed-cert-timestamps") {
		expect("the list of SCTs", state.SignedCertificateTimestamps, split(f.bytes("expect-signed-cert-timestamps")[2:], 2))
	}
	if f.has("expect-peer-cert-file") {
		var chain [][]byte
		for _, cert := range state.PeerCertificates {
			chain = append(chain, cert.Raw)
		}
		expect("the peer's chain", chain, readChain(f.text("expect-peer-cert-file")))
	}
	if f.has("expect-selected-credential") && !state.DidResume {
		credential := f
		if i := f.number("expect-selected-credential"); i >= 0 {
			credential = f.credentials[i]
		}
		expect("our chain", o.OwnChain, readChain(credential.text("cert-file")))
	}
}

// checkFailure holds a handshake's error to those flags.
func checkFailure(err error, f *flags) {
	rejection, ok := errors.AsType[*tls.ECHRejectionError](err)
	if ok && (f.has("expect-ech-retry-configs") || f.has("expect-no-ech-retry-configs")) {
		expect("the list of retry configs", rejection.RetryConfigList, f.bytes("expect-ech-retry-configs"))
	}
}

func readChain(file string) (chain [][]byte) {
	if file == "" {
		return nil
	}
	for block, rest := pem.Decode(must(os.ReadFile(file))); block != nil; block, rest = pem.Decode(rest) {
		chain = append(chain, block.Bytes)
	}
	return chain
}
