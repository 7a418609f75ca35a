package identity

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

var (
	edwards, lattice       = sig.Ed25519(), mldsa.MLDSA44()
	classicalCA, latticeCA = testpki.CA("classical", edwards, nil), testpki.CA("lattice", lattice, nil)
	both                   = wire.Encode([]tls.SignatureScheme{lattice.CodePoint(), tls.Ed25519})
)

func server(policy judge.Policy, certs ...tls.Certificate) *settings.Settings {
	return Must(Resolve(settings.Endpoint{Options: &settings.Options{Policy: policy}}, &tls.Config{Certificates: certs}))
}

func TestOrderOfMerits(t *testing.T) {
	classical, postQuantum := testpki.Leaf("a.test", edwards, classicalCA), testpki.Leaf("a.test", lattice, latticeCA)
	expired := testpki.Leaf("a.test", lattice, latticeCA, testpki.Expired)
	anyone := wire.Acceptable{Schemes: both}
	for name, test := range map[string]struct {
		better, worse tls.Certificate
		peer          wire.Acceptable
		policy        judge.Policy
	}{
		"post-quantum":            {better: postQuantum, worse: classical, peer: anyone},
		"a whole chain":           {better: postQuantum, worse: testpki.Leaf("a.test", lattice, classicalCA), peer: anyone},
		"current":                 {better: classical, worse: expired, peer: anyone},
		"current of one kind":     {better: postQuantum, worse: expired, peer: anyone},
		"allowed, though expired": {better: expired, worse: classical, peer: anyone, policy: judge.RequireAll},
		"the name":                {better: classical, worse: testpki.Leaf("b.test", lattice, latticeCA), peer: anyone},
		"a wildcard":              {better: testpki.Leaf("*.TEST", edwards, classicalCA), worse: testpki.Leaf("test", lattice, latticeCA), peer: anyone},
		"the peer's signatures":   {better: classical, worse: postQuantum, peer: wire.Acceptable{Schemes: both[2:]}},
		"its list for chains":     {better: classical, worse: postQuantum, peer: wire.Acceptable{Schemes: both, CertSchemes: both[2:]}},
		"its CAs": {better: classical, worse: postQuantum,
			peer: wire.Acceptable{Schemes: both, Authorities: Must(wire.NewStrings(2, [][]byte{classicalCA.Leaf.RawSubject}))}},
	} {
		for _, list := range [][]tls.Certificate{{test.better, test.worse}, {test.worse, test.better}} {
			own := Must(Choose(server(test.policy, list...), "A.test", &test.peer))
			if own.Cert.Leaf != test.better.Leaf {
				t.Errorf("%s: the worse one is chosen", name)
			}
		}
	}
}

func TestClientShowsOnlyAChainThatWasAskedFor(t *testing.T) {
	other := testpki.CA("other", edwards, nil)
	wanted := testpki.Leaf("c", edwards, classicalCA, testpki.Expired)
	s := Must(Resolve(settings.Endpoint{Options: new(settings.Options), IsClient: true},
		&tls.Config{Certificates: []tls.Certificate{testpki.Leaf("c", edwards, other), wanted}}))
	asking := func(ca *tls.Certificate) Own {
		return Must(Choose(s, "", &wire.Acceptable{Schemes: both, Authorities: Must(wire.NewStrings(2, [][]byte{ca.Leaf.RawSubject}))}))
	}
	if asking(classicalCA).Cert.Leaf != wanted.Leaf || asking(latticeCA).Cert != nil {
		t.Error("the wrong chain is shown")
	}
}

func TestIndexIsMadeOnceAndFollowsAReplacement(t *testing.T) {
	var list []tls.Certificate
	for i := range 50 {
		list = append(list, testpki.Leaf(fmt.Sprint(i, ".test"), edwards, classicalCA))
	}
	s := server(judge.Prefer, list...)
	ofClone := Must(Resolve(s.Endpoint, s.Config.Clone()))
	if indexOf(s) != indexOf(ofClone) || len(OneOfEachKind(s)) != 1 {
		t.Errorf("the index is not shared, or has %d kinds", len(OneOfEachKind(s)))
	}
	list[7] = testpki.Leaf("new.test", lattice, latticeCA)
	if own := Must(Choose(s, "new.test", &wire.Acceptable{Schemes: both})); own.Cert != &list[7] || own.Strength < judge.PostQuantum {
		t.Error("the replacement is not seen")
	}
}

func TestOnlyPassingChainsAreReturned(t *testing.T) {
	fork := testpki.NewFork(lattice, edwards)
	config := &tls.Config{RootCAs: fork.Roots}
	client := func(options settings.Options) *settings.Settings {
		return Must(Resolve(settings.Endpoint{Options: &options, IsClient: true, Host: "localhost"}, config))
	}
	lax := client(settings.Options{})
	certs := Must(ParsePeer(lax, fork.Leaf.Certificate))
	verdict := func(s *settings.Settings, paths [][]*x509.Certificate, fresh bool) judge.Verdict {
		return Judge(s, judge.Facts{IsClient: true, KeyExchange: judge.PostQuantum, Certificates: certs, Paths: paths, Fresh: fresh})
	}
	all := verdict(lax, nil, false).Paths
	if len(all) != 2 {
		t.Fatalf("%d chains", len(all))
	}
	isBad := func(chain []*x509.Certificate) bool { return chain[2].Equal(fork.Bad.Leaf) }
	bad := settings.Filter(all, isBad)
	for name, s := range map[string]*settings.Settings{
		"policy": client(settings.Options{Policy: judge.RequireAll}), "lists": client(settings.Options{CRLs: fork.CRLs}),
	} {
		if !fork.OnlyGood(verdict(s, nil, false).Paths) || !fork.OnlyGood(verdict(s, all, true).Paths) || !fork.OnlyGood(verdict(s, all, false).Paths) {
			t.Errorf("%s: the bad chain is returned", name)
		}
		if verdict(s, bad, true).Err == nil || slices.ContainsFunc(verdict(s, bad, false).Paths, isBad) {
			t.Errorf("%s: the bad chain passes by itself", name)
		}
	}
	config.RootCAs = testpki.Pool(fork.Bad)
	if err := verdict(client(settings.Options{CRLs: fork.CRLs}), nil, false).Err; !errors.As(err, new(crl.RevokedError)) {
		t.Errorf("error is %v", err)
	}
	if left := verdict(lax, all, false).Paths; len(left) != 1 || !isBad(left[0]) {
		t.Error("a chain outlives its root")
	}
}

func TestIndexFollowsANewIntermediate(t *testing.T) {
	fork := testpki.NewFork(lattice, edwards)
	leaf, crossed, middle := fork.Leaf.Certificate[0], fork.Leaf.Certificate[1], fork.Leaf.Certificate[2]
	list := []tls.Certificate{{Certificate: [][]byte{leaf, middle}, PrivateKey: fork.Leaf.PrivateKey}, testpki.Leaf("localhost", lattice, latticeCA)}
	s := server(judge.Prefer, list...)
	list[0].Certificate[1] = crossed
	if own := Must(Choose(s, "localhost", &wire.Acceptable{Schemes: both})); own.Cert != &list[1] {
		t.Error("the chain that is no longer post-quantum is chosen")
	}
}
