package rebuilt_test

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

// A scenario is a pair of configs and what is done with them, all drawn from one seed.
type scenario struct {
	*rand.Rand
	choices []string // for the message of a failure

	client, server *side
	quic           bool
	choosesConfig  bool
	skew           time.Duration // of both clocks
	changes        []func()      // one before each connection but the first
	round          int

	// The excuses ask about these.
	postQuantumChain, signerFails, uselessChain, panicked, renegotiates bool
	lessTrustFrom, stdFailsFrom                                         int // rounds, which count from 1
}

func (s *scenario) oneIn(n int) bool { return s.IntN(n) == 0 }

func pick[T any](s *scenario, list ...T) T { return list[s.IntN(len(list))] }

// some returns up to n of list, in any order.
func some[T any](s *scenario, n int, list ...T) []T {
	list = slices.Clone(list)
	s.Shuffle(len(list), reflect.Swapper(list))
	return list[:s.IntN(min(n, len(list))+1)]
}

const day = 24 * time.Hour

// A stockroom has the certificates from which scenarios draw.
type stockroom struct {
	root, stranger *tls.Certificate
	usual, odd     []tls.Certificate
	falcon         tls.Certificate
}

func issue(name string, key crypto.Signer, issuer *tls.Certificate, edit func(*x509.Certificate)) *tls.Certificate {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{"a.test"}, NotAfter: time.Now().Add(30 * day)}
	if edit != nil {
		edit(template)
	}
	parent, signer, rest := template, any(key), [][]byte(nil)
	if issuer != nil {
		parent, signer, rest = issuer.Leaf, issuer.PrivateKey, issuer.Certificate[:len(issuer.Certificate)-1]
	}
	der := Must(x509.CreateCertificate(cryptorand.Reader, template, parent, key.Public(), signer))
	chain := append([][]byte{der}, rest...)
	if template.IsCA && issuer != nil {
		chain = append(chain, issuer.Certificate[0])
	}
	return &tls.Certificate{Certificate: chain, PrivateKey: key, Leaf: Must(x509.ParseCertificate(der))}
}

var certificates = sync.OnceValue(func() *stockroom {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader))
	asCA := func(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true }
	newCA := func(name string, issuer *tls.Certificate) *tls.Certificate {
		return issue(name, Must(ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader)), issuer, asCA)
	}
	r := &stockroom{root: newCA("root", nil), stranger: newCA("stranger", nil)}
	leaf := func(name string, edit func(*x509.Certificate)) tls.Certificate {
		return *issue(name, key, r.root, edit)
	}
	changed := func(name string, change func(*tls.Certificate)) tls.Certificate {
		cert := leaf(name, nil)
		change(&cert)
		return cert
	}
	rsaKey := Must(rsa.GenerateKey(cryptorand.Reader, 1024)) // too short for PSS with SHA-512
	onlySHA384 := *issue("only SHA-384", rsaKey, r.root, nil)
	onlySHA384.SupportedSignatureAlgorithms = []tls.SignatureScheme{tls.PSSWithSHA384}
	r.usual = []tls.Certificate{
		leaf("P-256", nil),
		*issue("P-384", Must(ecdsa.GenerateKey(elliptic.P384(), cryptorand.Reader)), r.root, nil),
		*issue("RSA", rsaKey, r.root, nil),
		*issue("Ed25519", ed25519.NewKeyFromSeed(make([]byte, 32)), r.root, nil),
		*issue("with an intermediate", key, newCA("middle", r.root), nil),
		onlySHA384,
		leaf("short-lived", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(2 * day) }),
		leaf("wildcard", func(c *x509.Certificate) { c.DNSNames = []string{"a.test", "*.test"} }),
		changed("stapled", func(c *tls.Certificate) { c.OCSPStaple, c.SignedCertificateTimestamps = []byte{1}, [][]byte{{2}, {3}} }),
		changed("not parsed", func(c *tls.Certificate) { c.Leaf = nil }),
	}
	r.odd = []tls.Certificate{
		*issue("untrusted", key, r.stranger, nil),
		*issue("P-224", Must(ecdsa.GenerateKey(elliptic.P224(), cryptorand.Reader)), r.root, nil),
		leaf("expired", testpki.Expired),
		leaf("other name", func(c *x509.Certificate) { c.DNSNames = []string{"b.test"} }),
		leaf("for mail", func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageEmailProtection} }),
		leaf("may not sign", func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyEncipherment }),
		changed("damaged spare", func(c *tls.Certificate) { c.Certificate = append(c.Certificate, []byte{1}) }),
		changed("no key", func(c *tls.Certificate) { c.PrivateKey = nil }),
		changed("no scheme", func(c *tls.Certificate) { c.SupportedSignatureAlgorithms = []tls.SignatureScheme{} }),
	}
	r.falcon = testpki.Leaf("a.test", falcon.Falcon512(), testpki.CA("Falcon", falcon.Falcon512(), nil))
	return r
})

func (s *scenario) certificate(owner *side) tls.Certificate {
	cert := pick(s, certificates().usual...)
	if s.oneIn(8) {
		cert = pick(s, certificates().odd...)
	}
	if key, ok := cert.PrivateKey.(crypto.Signer); ok && s.oneIn(3) {
		signer := &watchedSigner{Signer: key, side: owner, fails: s.oneIn(10)}
		cert.PrivateKey, s.signerFails = signer, s.signerFails || signer.fails
	}
	return cert
}

func (s *scenario) roots() *x509.CertPool {
	r := certificates()
	if s.oneIn(10) {
		return pick(s, testpki.Pool(r.stranger), testpki.Pool())
	}
	return pick(s, testpki.Pool(r.root), testpki.Pool(r.stranger, r.root))
}

var groups = []tls.CurveID{
	tls.X25519MLKEM768, tls.SecP256r1MLKEM768, tls.SecP384r1MLKEM1024, tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521, 0x1234,
}

// A field is drawn in one of so many configs of a client, and of a server. Zero is never.
type field struct {
	client, server int
	draw           func(s *scenario, d *side, c *tls.Config)
}

func fields() map[string]field {
	return map[string]field{
		"Rand": {4, 4, func(s *scenario, d *side, c *tls.Config) {
			if c.Rand = d; len(s.choices)%3 == 0 {
				c.Rand = cryptorand.Reader
			}
		}},
		"Time": {1, 1, func(_ *scenario, d *side, c *tls.Config) { c.Time = d.now }},
		"Certificates": {1, 1, func(s *scenario, d *side, c *tls.Config) {
			for range pick(s, 0, 1, 1, 1, 1, 1, 2, 2, 3, 3) {
				c.Certificates = append(c.Certificates, s.certificate(d))
			}
			if s.oneIn(100) {
				c.Certificates, s.postQuantumChain = append(c.Certificates, certificates().falcon), true
			}
		}},
		"NameToCertificate": {0, 8, func(s *scenario, d *side, c *tls.Config) {
			//lint:ignore SA1019 crypto/tls still honours it.
			c.NameToCertificate = map[string]*tls.Certificate{pick(s, "a.test", "*.test", "b.test", ""): new(s.certificate(d))}
		}},
		"GetCertificate": {0, 3, func(s *scenario, d *side, c *tls.Config) {
			cert := new(s.certificate(d))
			c.GetCertificate = helloCallback(d, "GetCertificate", pick(s, cert, cert, nil), s.fate())
		}},
		"GetClientCertificate": {3, 0, func(s *scenario, d *side, c *tls.Config) {
			cert := new(s.certificate(d))
			if (&tls.CertificateRequestInfo{Version: tls.VersionTLS13, SignatureSchemes: settings.PlainClassicalSchemes}).SupportsCertificate(cert) != nil {
				s.signerFails, s.uselessChain = true, true
			}
			c.GetClientCertificate = d.getClientCertificate(pick(s, cert, cert, new(tls.Certificate)), s.fate())
		}},
		"GetConfigForClient": {0, 4, func(s *scenario, d *side, c *tls.Config) {
			var chosen *tls.Config
			if d.config == nil && s.oneIn(2) {
				d.config = c
				chosen, s.choosesConfig = s.config(d), true
			}
			c.GetConfigForClient = helloCallback(d, "GetConfigForClient", chosen, s.fate())
		}},
		"VerifyPeerCertificate": {2, 2, func(s *scenario, d *side, c *tls.Config) { c.VerifyPeerCertificate = d.verifyPeer(s.fate()) }},
		"VerifyConnection": {2, 2, func(s *scenario, d *side, c *tls.Config) {
			c.VerifyConnection = d.verifyState("VerifyConnection", s.fate())
		}},
		"RootCAs":            {1, 0, func(s *scenario, _ *side, c *tls.Config) { c.RootCAs = s.roots() }},
		"ClientCAs":          {0, 1, func(s *scenario, _ *side, c *tls.Config) { c.ClientCAs = pick(s, s.roots(), s.roots(), s.roots(), nil) }},
		"ClientAuth":         {0, 2, func(s *scenario, _ *side, c *tls.Config) { c.ClientAuth = tls.ClientAuthType(s.IntN(5)) }},
		"InsecureSkipVerify": {4, 9, func(_ *scenario, _ *side, c *tls.Config) { c.InsecureSkipVerify = true }},
		"NextProtos": {1, 1, func(s *scenario, _ *side, c *tls.Config) {
			if c.NextProtos = some(s, 3, "h2", "http/1.1", "x"); s.oneIn(40) {
				c.NextProtos = append(c.NextProtos, "")
			} else if !s.oneIn(4) {
				c.NextProtos = append(c.NextProtos, "y")
			}
		}},
		"ServerName": {1, 9, func(s *scenario, _ *side, c *tls.Config) {
			if c.ServerName = "a.test"; s.oneIn(5) {
				c.ServerName = pick(s, "", "b.test", "A.Test", "a.test.", "127.0.0.1", "[::1]")
			}
		}},
		"CipherSuites": {5, 5, func(s *scenario, _ *side, c *tls.Config) {
			c.CipherSuites = some(s, 6, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
				tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_AES_256_GCM_SHA384)
		}},
		//lint:ignore SA1019 Programs still set it.
		"PreferServerCipherSuites": {9, 9, func(_ *scenario, _ *side, c *tls.Config) { c.PreferServerCipherSuites = true }},
		"SessionTicketsDisabled":   {12, 12, func(_ *scenario, _ *side, c *tls.Config) { c.SessionTicketsDisabled = true }},
		"SessionTicketKey": {0, 5, func(s *scenario, _ *side, c *tls.Config) {
			if key := [32]byte{byte(1 + s.IntN(2))}; s.oneIn(2) {
				c.SetSessionTicketKeys([][32]byte{key})
			} else {
				//lint:ignore SA1019 crypto/tls still honours it.
				c.SessionTicketKey = key
			}
		}},
		"ClientSessionCache": {1, 0, func(s *scenario, d *side, c *tls.Config) {
			if !s.oneIn(4) {
				c.ClientSessionCache = &watchedCache{side: d, sessions: make(map[string]*tls.ClientSessionState)}
			}
		}},
		"WrapSession": {0, 3, func(s *scenario, d *side, c *tls.Config) {
			c.WrapSession, c.UnwrapSession = d.tickets(s.oneIn(2), s.fate(), s.fate())
		}},
		"UnwrapSession": {}, // with WrapSession
		"MinVersion":    {3, 3, func(s *scenario, _ *side, c *tls.Config) { c.MinVersion = tls.VersionTLS10 + uint16(s.IntN(4)) }},
		"MaxVersion": {4, 4, func(s *scenario, _ *side, c *tls.Config) {
			c.MaxVersion = pick[uint16](s, tls.VersionTLS11, tls.VersionTLS12, tls.VersionTLS12, tls.VersionTLS12, tls.VersionTLS13, 0x0305)
		}},
		"CurvePreferences":            {4, 4, func(s *scenario, _ *side, c *tls.Config) { c.CurvePreferences = some(s, 6, groups...) }},
		"DynamicRecordSizingDisabled": {4, 4, func(_ *scenario, _ *side, c *tls.Config) { c.DynamicRecordSizingDisabled = true }},
		"Renegotiation": {12, 12, func(s *scenario, _ *side, c *tls.Config) {
			c.Renegotiation, s.renegotiates = tls.RenegotiateOnceAsClient, true
		}},
		"KeyLogWriter": {3, 3, func(s *scenario, d *side, c *tls.Config) { c.KeyLogWriter = &watchedLog{d, s.oneIn(25)} }},
		"EncryptedClientHelloConfigList": {3, 0, func(s *scenario, _ *side, c *tls.Config) {
			c.EncryptedClientHelloConfigList = ech().list
		}},
		"EncryptedClientHelloRejectionVerify": {2, 0, func(s *scenario, d *side, c *tls.Config) {
			c.EncryptedClientHelloRejectionVerify = d.verifyState("VerifyConnection.rejected", s.fate())
		}},
		"EncryptedClientHelloKeys": {0, 2, func(s *scenario, _ *side, c *tls.Config) { c.EncryptedClientHelloKeys = s.echKeys() }},
		"GetEncryptedClientHelloKeys": {0, 5, func(s *scenario, d *side, c *tls.Config) {
			c.GetEncryptedClientHelloKeys = helloCallback(d, "GetEncryptedClientHelloKeys", s.echKeys(), s.fate())
		}},
	}
}

type echStock struct {
	list         []byte
	keys, others []tls.EncryptedClientHelloKey
}

var ech = sync.OnceValue(func() (e echStock) {
	var config tls.Config
	e.others, e.keys = testpki.UseECH(&config), testpki.UseECH(&config)
	e.list = config.EncryptedClientHelloConfigList
	return e
})

func (s *scenario) echKeys() []tls.EncryptedClientHelloKey {
	return pick(s, ech().keys, ech().keys, ech().keys, ech().others, nil)
}

func TestEveryFieldIsDrawn(t *testing.T) {
	for f := range reflect.TypeFor[tls.Config]().Fields() {
		if _, drawn := fields()[f.Name]; f.IsExported() && !drawn {
			t.Errorf("no scenario has Config.%s", f.Name)
		}
	}
}

// redraw gives one field of c a new value.
func (s *scenario) redraw(d *side, c *tls.Config, name string, f field) {
	f.draw(s, d, c)
	choice := fmt.Sprint(d, ".", name)
	if value := reflect.ValueOf(c).Elem().FieldByName(name); value.CanUint() || value.CanInt() || name == "ServerName" || name == "CurvePreferences" {
		choice += fmt.Sprint("=", value)
	}
	s.choices = append(s.choices, choice)
}

func (s *scenario) config(d *side) *tls.Config {
	c, all := new(tls.Config), fields()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		odds := all[name].server
		if d.isClient {
			odds = all[name].client
		}
		if odds > 0 && s.oneIn(odds) {
			s.redraw(d, c, name, all[name])
		}
	}
	if s.quic { // as every QUIC library does
		c.MinVersion = tls.VersionTLS13
	}
	return c
}

func newScenario(seed int) *scenario {
	s := &scenario{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	if s.quic = s.oneIn(3); s.quic {
		s.choices = append(s.choices, "QUIC")
	}
	s.client, s.server = s.newSide(true), s.newSide(false)
	for range 2 {
		s.changes = append(s.changes, s.change())
	}
	return s
}

func (s *scenario) newSide(isClient bool) *side {
	d := &side{scenario: s, isClient: isClient, writes: []int{1 + s.IntN(100), pick(s, 1, 1200, 5000, 5000, 150_000)}, buffer: pick(s, 700, 1<<16)}
	d.sessionEvents, d.lateParameters, d.earlyData = s.oneIn(2), s.oneIn(2), !s.oneIn(4)
	d.config = s.config(d)
	return d
}

// change returns what happens between two connections, to test the session of the first.
func (s *scenario) change() func() {
	client, server := s.client.config, s.server.config
	redraw := func(d *side, name string) func() { return func() { s.redraw(d, d.config, name, fields()[name]) } }
	lessTrust := func() { s.lessTrustFrom = cmp.Or(s.lessTrustFrom, s.round) }
	if s.oneIn(2) {
		return func() {}
	}
	return pick(s,
		redraw(s.client, "RootCAs"), redraw(s.client, "NextProtos"), redraw(s.client, "CurvePreferences"), redraw(s.server, "ClientCAs"),
		redraw(s.server, "SessionTicketsDisabled"), redraw(s.server, "MaxVersion"), redraw(s.client, "MaxVersion"),
		func() { server.SetSessionTicketKeys([][32]byte{{9}}) },
		func() {
			if s.server.config = server.Clone(); server.Rand == s.server {
				lessTrust()
			}
		},
		func() {
			if s.skew += pick(s, time.Hour, 3*day, 5*day, 8*day, 40*day); s.round == 3 && s.skew > 7*day {
				lessTrust() // the peer's last signature may be that old
			}
			s.choices = append(s.choices, fmt.Sprint("skew ", s.skew))
		},
		func() {
			if client.InsecureSkipVerify = !client.InsecureSkipVerify; client.InsecureSkipVerify {
				lessTrust()
			}
			s.choices = append(s.choices, "InsecureSkipVerify flips")
		},
		func() {
			verified := s.server.config.ClientAuth >= tls.VerifyClientCertIfGiven
			if redraw(s.server, "ClientAuth")(); verified && s.server.config.ClientAuth < tls.VerifyClientCertIfGiven {
				lessTrust()
			}
		},
	)
}

func (s *scenario) run() {
	for s.round = 1; s.round <= 1+len(s.changes); s.round++ {
		if s.round > 1 {
			s.changes[s.round-2]()
		}
		if s.choosesConfig && s.server.config.SessionTicketsDisabled {
			s.stdFailsFrom = cmp.Or(s.stdFailsFrom, s.round)
		}
		if s.quic {
			s.connectQUIC()
		} else {
			s.connectStream()
		}
		for _, d := range []*side{s.client, s.server} {
			d.note("Rand", d.randCalls)
			d.note("Time", d.timeCalls)
		}
	}
}
