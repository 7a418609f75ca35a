package summary

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/rules"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A world has a CA and a leaf of each strength, and a post-quantum leaf under the classical CA.
type world struct {
	cas      []*tls.Certificate
	leaves   []tls.Certificate
	listener net.Listener
}

func newWorld(t *testing.T) *world {
	w := &world{listener: Must(net.Listen("tcp", "127.0.0.1:0"))}
	t.Cleanup(func() { w.listener.Close() })
	for _, scheme := range []sig.Scheme{sig.ECDSAP256(), mldsa.MLDSA44(), mldsa.MLDSA87()} {
		ca := testpki.CA(scheme.Name(), scheme, nil)
		w.cas, w.leaves = append(w.cas, ca), append(w.leaves, testpki.Leaf("app.example", scheme, ca))
	}
	w.leaves = append(w.leaves, testpki.Leaf("app.example", mldsa.MLDSA65(), w.cas[0]))
	return w
}

type side struct {
	config  *tls.Config
	options []tlsext.Option
	byStd   bool
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (w *world) side(r *rand.Rand, mayBeStd bool) (s side) {
	pool := testpki.Pool(w.cas...)
	s.config = &tls.Config{
		ServerName: "app.example", RootCAs: pool, ClientCAs: pool, InsecureSkipVerify: r.IntN(10) == 0, ClientSessionCache: tls.NewLRUClientSessionCache(1),
		ClientAuth: pick(r, tls.NoClientCert, tls.ClientAuthType(r.IntN(5))), MaxVersion: pick[uint16](r, 0, 0, 0, 0, 0, 0, 0, 0, 0, tls.VersionTLS12),
	}
	for _, i := range r.Perm(len(w.leaves))[:1+r.IntN(3)] {
		s.config.Certificates = append(s.config.Certificates, w.leaves[i])
	}
	if s.byStd = mayBeStd && r.IntN(6) == 0; s.byStd {
		s.config.Certificates, s.config.CurvePreferences = w.leaves[:1], pick(r, nil, []tls.CurveID{tls.X25519})
		return s
	}
	x, large := classical.X25519(), mlkem.MLKEM1024()
	if groups := pick(r, nil, nil, nil, []hybrid.Group{x}, []hybrid.Group{x, large}, []hybrid.Group{large}); groups != nil && s.config.MaxVersion == 0 {
		s.options = append(s.options, tlsext.WithGroups(groups...))
	}
	if r.IntN(8) == 0 {
		s.config.Certificates = w.leaves[:1]
		s.options = append(s.options, tlsext.WithSchemes(sig.ECDSAP256()))
	}
	return s
}

// A meeting is the result of one connection, whose report is our side's.
type meeting struct {
	report           report.Report
	made, identified bool
}

func (w *world) meet(ours, theirs side, weDial bool, more ...tlsext.Option) (m meeting) {
	ours.options = slices.Concat(ours.options, more, []tlsext.Option{tlsext.WithObserver(func(r report.Report) { m.report = r })})
	client, server := ours, theirs
	if !weDial {
		client, server = theirs, ours
	}
	type secured interface {
		net.Conn
		ConnectionState() tls.ConnectionState
	}
	dialed := Must(net.Dial("tcp", w.listener.Addr().String()))
	accepted := Must(w.listener.Accept())
	var c, s secured = tlsext.Client(dialed, client.config, client.options...), tlsext.Server(accepted, server.config, server.options...)
	if client.byStd {
		c = tls.Client(dialed, client.config)
	}
	if server.byStd {
		s = tls.Server(accepted, server.config)
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		s.Write([]byte{1})
		m.identified = len(s.ConnectionState().PeerCertificates) > 0
		s.Close()
	}()
	n, _ := c.Read(make([]byte, 1))
	dialed.Close()
	<-served
	m.made = n == 1
	return m
}

func TestDryRunAgreesWithEnforcement(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	PutFile(filepath.Join(dir, "root.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.cas[1].Leaf.Raw}))
	type change struct {
		trial  func() *Trial
		option tlsext.Option
	}
	var changes []change
	for _, policy := range []judge.Policy{judge.RequireKeyExchange, judge.RequireAll, judge.RequireAll, judge.RequireCNSA2} {
		changes = append(changes, change{func() *Trial { return Enforce("", policy, nil, time.Now()) }, tlsext.WithPolicy(tlsext.Policy(policy))})
	}
	for i, text := range []string{
		"policy = 'require-all'\n[[rule]]\nhosts = ['*.example']\npolicy = 'require-kex'",
		"[[rule]]\naddresses = ['127.0.0.0/8']\npolicy = 'require-all'\nroots = ['root.pem']",
	} {
		name := filepath.Join(dir, fmt.Sprint(i))
		PutFile(name, text)
		file := Must(rules.Read(name))
		changes = append(changes, change{func() *Trial { return Enforce("", judge.Prefer, file, time.Now()) }, tlsext.WithRules(Must(tlsext.LoadRules(t.Context(), name)))})
	}
	answers, ways := make(map[Answer]int), slices.Sorted(maps.Keys(formats))
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		ours, theirs, weDial, change := w.side(r, false), w.side(r, true), r.IntN(2) == 0, pick(r, changes...)
		before := w.meet(ours, theirs, weDial)
		if r.IntN(4) == 0 {
			before = w.meet(ours, theirs, weDial) // which resumes
		}
		if !before.made {
			continue
		}
		s := Summary{Trials: []*Trial{change.trial()}}
		s.Add("log", strings.NewReader(formats[pick(r, ways...)](before.report)))
		s.Finish()
		if !before.report.Resumed {
			ours.config.ClientSessionCache, theirs.config.ClientSessionCache = nil, nil
		}
		after := w.meet(ours, theirs, weDial, change.option)
		unaffected, said := after.made && after.identified == before.identified, s.Trials[0].Answer
		if answers[said]++; said == Yes && !unaffected || said == No && unaffected || s.Gaps != nil {
			t.Errorf("seed %d: %+v %v\nbefore: %+v\nafter: %+v", seed, s.Trials[0], s.Gaps, before, after)
		}
	}
	if all := answers[Yes] + answers[No] + answers[CannotTell]; answers[Yes] < all/10 || answers[CannotTell] > all/2 {
		t.Errorf("too few answers are definite: %v", answers)
	}
}
