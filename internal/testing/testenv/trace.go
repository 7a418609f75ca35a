package testenv

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"
)

// Hex is a byte string that JSON has in hexadecimal.
type Hex []byte

func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

// A Trace is one of the handshakes of RFC 8448. All use TLS_AES_128_GCM_SHA256.
type Trace struct {
	KeyShares []struct {
		Group           string
		Private, Public Hex
	} `json:"key_shares"`
	Messages []struct {
		Side, Type string
		Bytes      Hex
	}
	Secrets     map[string]Hex
	Transcripts map[string]Hex                   `json:"transcript_hashes"`
	TrafficKeys map[string]struct{ Key, IV Hex } `json:"traffic_keys"`
	Records     []struct {
		Side, Keys    string
		Type          string `json:"content_type"`
		Payload, Wire Hex
	}
}

// ReadTrace returns the named trace, and skips the test if it is absent.
func ReadTrace(t testing.TB, name string) *Trace {
	t.Helper()
	data, err := os.ReadFile(Vectors(t, "tls13", name+".json"))
	trace := new(Trace)
	if err == nil {
		err = json.Unmarshal(data, trace)
	}
	if err != nil || len(trace.Messages) == 0 || len(trace.Records) == 0 || len(trace.TrafficKeys) == 0 {
		t.Fatalf("trace %s is incomplete: %v", name, err)
	}
	return trace
}

// EachTrace runs a subtest for each trace.
func EachTrace(t *testing.T, test func(*testing.T, *Trace)) {
	for _, name := range []string{"simple-1rtt", "resumed-0rtt", "hello-retry-request", "client-auth", "compatibility-mode"} {
		t.Run(name, func(t *testing.T) { test(t, ReadTrace(t, name)) })
	}
}
