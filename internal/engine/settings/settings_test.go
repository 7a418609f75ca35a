package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/judge"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

func groupNames(groups []hybrid.Group) string {
	var names []string
	for _, g := range groups {
		names = append(names, g.Name)
	}
	return strings.Join(names, " ")
}

func TestGroupsInUse(t *testing.T) {
	curves := &tls.Config{CurvePreferences: []tls.CurveID{tls.X25519, tls.X25519MLKEM768}}
	for want, options := range map[string]*Options{
		"X25519MLKEM768 x25519": {},
		"X25519MLKEM768":        {Policy: judge.RequireKeyExchange},
		"P-256":                 {Groups: []hybrid.Group{classical.P256()}},
	} {
		s, err := Endpoint{Options: options}.Resolve(curves)
		if err != nil || groupNames(s.Groups) != want {
			t.Errorf("got %v and %v, want %s", s, err, want)
		}
	}
}

func TestOffersFollowTheRoots(t *testing.T) {
	private := x509.NewCertPool()
	for name, test := range map[string]struct {
		isClient bool
		config   *tls.Config
		system   bool
	}{
		"client on the system's roots": {true, &tls.Config{}, true},
		"client on its own":            {true, &tls.Config{RootCAs: private}, false},
		"client that verifies nothing": {true, &tls.Config{InsecureSkipVerify: true}, false},
		"server on the system's roots": {false, &tls.Config{ClientAuth: tls.VerifyClientCertIfGiven, RootCAs: private}, true},
		"server on its own":            {false, &tls.Config{ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: private}, false},
	} {
		s := Must(Endpoint{Options: new(Options), IsClient: test.isClient}.Resolve(test.config))
		const mldsa44 = 0x0904
		offersFalcon, offersMLDSA := FindScheme(s.PeerSchemes, falcon.Falcon512().CodePoint()) != nil, FindScheme(s.PeerSchemes, mldsa44) != nil
		if offersFalcon == test.system || offersMLDSA != (!test.system || x509HasMLDSA) {
			t.Errorf("%s: offers Falcon is %v, offers ML-DSA is %v", name, offersFalcon, offersMLDSA)
		}
	}
}

func TestWhatCannotBeHonoured(t *testing.T) {
	unverified, own := &tls.Config{InsecureSkipVerify: true}, &tls.Config{RootCAs: x509.NewCertPool()}
	for want, test := range map[string]struct {
		options *Options
		config  *tls.Config
	}{
		"no supported versions":           {&Options{}, &tls.Config{MinVersion: tls.VersionTLS13, MaxVersion: tls.VersionTLS12}},
		"invalid NextProtos value":        {&Options{}, &tls.Config{NextProtos: []string{""}}},
		"unknown group 0x1234":            {&Options{}, &tls.Config{CurvePreferences: []tls.CurveID{0x1234}}},
		"not for one of the groups":       {&Options{KeyShares: []tls.CurveID{tls.X25519}}, &tls.Config{CurvePreferences: []tls.CurveID{tls.CurveP256}}},
		"has no post-quantum one":         {&Options{Schemes: sig.Classical(), Policy: judge.RequireAll}, own},
		"InsecureSkipVerify leaves it so": {&Options{Policy: judge.RequireAll}, unverified},
		"revocation cannot be checked":    {&Options{RequireCRLs: true}, unverified},
	} {
		_, err := Endpoint{Options: test.options, IsClient: true}.Resolve(test.config)
		WantError(t, err, want)
	}
}

func TestRefusalCarriesItsReason(t *testing.T) {
	_, err := Endpoint{Options: &Options{Policy: judge.RequireKeyExchange}}.Resolve(&tls.Config{MaxVersion: tls.VersionTLS12})
	refusal, ok := errors.AsType[*judge.Refusal](err)
	if !ok || refusal.KeyExchange != report.ConfigTLS12 || !errors.Is(err, judge.ErrPolicy) {
		t.Errorf("error is %#v", err)
	}
}

func TestMemoryOfRetries(t *testing.T) {
	var m Servers
	now, server := time.Now(), Server{"example", 443}
	p256, mixed := classical.P256(), x25519kyber.X25519MLKEM768()
	later := now.Add(2 * classicalRetryLifetime)
	m.RememberRetry(server, &p256, now)
	if m.RetryGroup(server, now) != p256.ID || m.RetryGroup(server, later) != 0 {
		t.Error("a classical retry is not remembered, or not forgotten")
	}
	m.RememberRetry(server, &mixed, now)
	m.RememberRetry(server, &p256, now)
	if m.RetryGroup(server, later) != mixed.ID {
		t.Error("a post-quantum retry is lost")
	}
	for port := range 2 * maxServers {
		m.RememberRetry(Server{"other", port}, &p256, now)
	}
	if len(m.known) != maxServers {
		t.Errorf("%d servers are remembered", len(m.known))
	}
}
