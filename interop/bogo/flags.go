package main

import (
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

//go:embed config.json
var configJSON []byte

// flagLists is the part of config.json that the runner does not read.
type flagLists struct {
	// SkippedFlags maps a reason to the flags of the cases that it rules out.
	SkippedFlags map[string][]string

	// IgnoredFlags maps a reason to the flags that ask nothing of us.
	IgnoredFlags map[string][]string
}

// honoured lists the other flags. One that is in no list fails its case.
var honoured = strings.Fields(`
	port ipv6 shim-id server quic resume-count resumption-delay read-size shim-writes-first shim-shuts-down check-close-notify
	export-keying-material export-label export-context use-export-context
	new-x509-credential cert-file key-file ocsp-response signed-cert-timestamps signing-prefs
	min-version max-version no-tls13 curves key-shares no-key-shares verify-prefs host-name no-ticket ticket-key
	verify-peer verify-fail reverify-on-resume require-any-client-certificate use-client-ca-list
	advertise-alpn select-alpn decline-alpn reject-alpn fail-cert-callback fail-early-callback
	quic-transport-params quic-use-legacy-codepoint enable-early-data
	expect-version expect-curve-id expect-cipher expect-alpn expect-server-name expect-session-miss expect-hrr expect-no-hrr
	expect-peer-signature-algorithm expect-peer-cert-file expect-ocsp-response expect-signed-cert-timestamps
	expect-advertised-alpn expect-peer-verify-pref expect-client-ca-list expect-selected-credential
	expect-quic-transport-params expect-accept-early-data expect-reject-early-data expect-no-offer-early-data
	ech-config-list ech-server-config ech-server-key ech-is-retry-config expect-ech-accept expect-no-server-name
	expect-ech-name-override expect-no-ech-name-override expect-ech-retry-configs expect-no-ech-retry-configs
	new-delegated-credential delegated-credential cert-properties must-match-issuer requested-trust-anchors available-trust-anchors
	expect-peer-match-trust-anchor expect-no-peer-match-trust-anchor expect-peer-available-trust-anchors
	expect-no-session expect-ticket-renewal expect-ticket-supports-early-data`)

// flags holds the values of the flags for one connection.
type flags struct {
	values      map[string][]string
	credentials []*flags // the flags that follow each -new-x509-credential or -new-delegated-credential
	resuming    bool
}

var credentialFlags = []string{"cert-file", "key-file", "ocsp-response", "signed-cert-timestamps", "signing-prefs", "cert-properties", "must-match-issuer", "delegated-credential"}

// parseFlags returns the flags for a case's connection with the given index.
func parseFlags(args []string, round int) *flags {
	var lists flagLists
	must(0, json.Unmarshal(configJSON, &lists))
	f := &flags{values: map[string][]string{}, resuming: round > 0}
	var unknown []string
	for i := 0; i < len(args); i++ {
		name, value := args[i][1:], ""
		if i+1 < len(args) && !isFlag(args[i+1]) {
			i++
			value = args[i]
		}
		name, initial := strings.CutPrefix(name, "on-initial-")
		name, resume := strings.CutPrefix(name, "on-resume-")
		name, retry := strings.CutPrefix(name, "on-retry-") // once early data has been refused
		if reason := reasonFor(lists.SkippedFlags, name); reason != "" {
			skip(reason)
		}
		if !slices.Contains(honoured, name) && reasonFor(lists.IgnoredFlags, name) == "" {
			unknown = append(unknown, name)
		}
		// We look at a connection only when its handshake is over, and not while it sends early data.
		superseded := resume && strings.HasPrefix(name, "expect-") && slices.Contains(args, "-on-retry-"+name)
		if initial && f.resuming || (resume || retry) && !f.resuming || superseded {
			continue
		}
		target := f
		if name == "new-x509-credential" || name == "new-delegated-credential" {
			f.credentials = append(f.credentials, &flags{values: map[string][]string{}})
		} else if len(f.credentials) > 0 && slices.Contains(credentialFlags, name) {
			target = f.credentials[len(f.credentials)-1]
		}
		target.values[name] = append(target.values[name], value)
	}
	if unknown != nil {
		broken("unknown flags %v", unknown)
	}
	return f
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' && arg[1] >= 'a' }

func reasonFor(lists map[string][]string, name string) string {
	for reason, names := range lists {
		if slices.Contains(names, name) {
			return reason
		}
	}
	return ""
}

func (f *flags) has(name string) bool { return f.values[name] != nil }

// text returns the last value of a flag, or nothing.
func (f *flags) text(name string) string {
	if values := f.values[name]; values != nil {
		return values[len(values)-1]
	}
	return ""
}

func (f *flags) number(name string) int {
	if !f.has(name) {
		return 0
	}
	return must(strconv.Atoi(f.text(name)))
}

func (f *flags) bytes(name string) []byte { return must(base64.StdEncoding.DecodeString(f.text(name))) }

// codes returns every value of a flag that names code points.
func codes[T ~uint16](f *flags, name string) (list []T) {
	for _, value := range f.values[name] {
		list = append(list, T(must(strconv.ParseUint(value, 10, 16))))
	}
	return list
}
