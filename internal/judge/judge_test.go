package judge

import (
	"errors"
	"testing"

	"github.com/hybridtls/hybridtls/report"
)

func TestStrictestPolicyThatPasses(t *testing.T) {
	const pq = PostQuantum
	for name, test := range map[string]struct {
		Facts
		meets Policy
		why   report.Reason // of the next policy's refusal
	}{
		"nothing is known":        {Facts{}, Prefer, report.Undetermined},
		"TLS 1.2":                 {Facts{KeyExchange: Classical, WhyClassical: report.PeerTLS12}, Prefer, report.PeerTLS12},
		"early data, old ticket":  {Facts{KeyExchange: pq, Past: Classical, EarlyData: true, Own: pq}, Prefer, report.Undetermined},
		"early data, no ticket":   {Facts{KeyExchange: pq, EarlyData: true, Own: pq}, Prefer, report.Undetermined},
		"old ticket":              {Facts{KeyExchange: pq, Past: Classical, Own: pq}, RequireKeyExchange, report.ClassicalSession},
		"server without a chain":  {Facts{KeyExchange: pq}, RequireKeyExchange, report.OwnCertificate},
		"our keys are refused":    {Facts{KeyExchange: pq, Own: Classical, OwnRefused: true}, RequireKeyExchange, report.PeerNoSignature},
		"client without a peer":   {Facts{IsClient: true, KeyExchange: pq}, RequireKeyExchange, report.PeerCertificate},
		"classical client":        {Facts{KeyExchange: pq, Own: pq, Peer: Classical}, RequireKeyExchange, report.PeerCertificate},
		"unverified client":       {Facts{KeyExchange: pq, Own: pq, Peer: Unverified}, RequireKeyExchange, report.PeerUnverified},
		"our classical chain":     {Facts{IsClient: true, KeyExchange: pq, Own: Classical, Peer: pq}, RequireKeyExchange, report.OwnCertificate},
		"anonymous client":        {Facts{KeyExchange: pq, Own: CNSA2}, RequireAll, report.NotCNSA2},
		"smaller peer":            {Facts{IsClient: true, KeyExchange: CNSA2, Peer: pq}, RequireAll, report.NotCNSA2},
		"smaller past":            {Facts{KeyExchange: CNSA2, Past: pq, Own: CNSA2}, RequireAll, report.NotCNSA2},
		"CNSA 2.0 and early data": {Facts{KeyExchange: CNSA2, Past: CNSA2, EarlyData: true, Own: CNSA2}, RequireAll, report.NotCNSA2},
		"CNSA 2.0":                {Facts{KeyExchange: CNSA2, Past: CNSA2, Own: CNSA2, Peer: CNSA2}, RequireCNSA2, ""},
	} {
		for policy := range RequireCNSA2 + 1 {
			err := Judge(&test.Facts, policy, nil).Err
			if (err == nil) != (policy <= test.meets) {
				t.Errorf("%s, under %s: error is %v", name, PolicyNames[policy], err)
			}
			if refusal, _ := errors.AsType[*Refusal](err); policy == test.meets+1 && (refusal == nil || refusal.KeyExchange+refusal.Authentication != test.why) {
				t.Errorf("%s: error is %v, want the reason %s", name, err, test.why)
			}
		}
	}
}
