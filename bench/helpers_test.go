package bench

import (
	"sync"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/sig"
)

const ms = time.Millisecond

var (
	mlkem     = x25519kyber.X25519MLKEM768()
	ecdsaCert = sync.OnceValue(func() *Certificate { return Must(GenerateCertificate(sig.ECDSAP256())) })
)

// padded returns c with a Certificate message that is n bytes longer.
func padded(c *Certificate, n int) *Certificate {
	const framing = 8 // of the status_request extension
	grown := *c
	grown.server.OCSPStaple = make([]byte, n-framing)
	return &grown
}

// rows runs a plan with small defaults and no baseline.
func rows(t *testing.T, p Plan) []Row {
	t.Helper()
	p.Groups, p.NoBaseline = orDefault(p.Groups, mlkem), true
	if p.Handshakes == 0 {
		p.Handshakes = 3
	}
	results, err := Run(t.Context(), p)
	if err != nil || len(results.Rows) == 0 {
		t.Fatalf("got %+v and error %v", results, err)
	}
	return results.Rows
}

// A hookedKEM runs a function of the test's when the server encapsulates.
type hookedKEM struct {
	hybrid.KEM
	before func() error
}

func (k hookedKEM) Encapsulate(publicKey []byte) ([]byte, []byte, error) {
	if err := k.before(); err != nil {
		return nil, nil, err
	}
	return k.KEM.Encapsulate(publicKey)
}

func ownGroup(before func() error) []hybrid.Group {
	return []hybrid.Group{{ID: 0xFE80, Name: "own", KEM: hookedKEM{mlkem.KEM, before}, Class: hybrid.PostQuantum}}
}

func localSetup(t *testing.T, transport Transport, c *Certificate) *setup {
	t.Helper()
	s := &setup{Case: Case{Transport: transport, Mode: Full}, group: mlkem, cert: c}
	Succeed(s.configure())
	return s
}
