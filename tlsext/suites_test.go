package tlsext_test

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/tls"
	"errors"
	"io"
	"strings"
	"testing"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/hybridtls/hybridtls/ciphers"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A lazyAEAD keeps the slice of its key, and reads it for each record that it seals.
type lazyAEAD struct {
	cipher.AEAD
	key []byte
}

func (a lazyAEAD) Seal(dst, nonce, plaintext, additionalData []byte) []byte {
	return Must(chacha20poly1305.New(a.key)).Seal(dst, nonce, plaintext, additionalData)
}

var ownSuite = ciphers.Suite{
	ID: 0xFF80, Name: "TLS_OWN_SHA384", Hash: crypto.SHA384, KeySize: 32, RecordLimit: 1 << 18,
	NewAEAD: func(key []byte) (cipher.AEAD, error) { return lazyAEAD{Must(chacha20poly1305.New(key)), key}, nil },
}

func TestOwnSuite(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.ClientSessionCache = new(diskCache)
	client.with(tlsext.WithSuites(ciphers.AES128GCM(), ownSuite))
	server.with(tlsext.WithSuites(ownSuite, ciphers.AES128GCM()))
	for _, resumed := range []bool{false, true} {
		c, s := wantResumed(t, client, server, resumed)
		ours, theirs := c.ConnectionState(), s.ConnectionState()
		WantEqual(t, "code point", ours.CipherSuite, ownSuite.ID)
		WantEqual(t, "name", s.report().CipherSuite, ownSuite.Name)
		WantEqual(t, "exporter", string(Must(ours.ExportKeyingMaterial("x", nil, 16))), string(Must(theirs.ExportKeyingMaterial("x", nil, 16))))
	}
	server.options = nil
	c, _ := connect(t, client, server)
	WantEqual(t, "a default server's choice", c.ConnectionState().CipherSuite, tls.TLS_AES_128_GCM_SHA256)
}

// Each pair has one hash, so that the protocol itself would allow the session.
func TestSessionNeedsItsSuite(t *testing.T) {
	for _, pair := range [][]ciphers.Suite{{ownSuite, ciphers.AES256GCM()}, {ciphers.ChaCha20Poly1305(), ciphers.AES128GCM()}} {
		for _, onClient := range []bool{false, true} {
			client, server := sides(ecdsaPKI())
			client.ClientSessionCache = new(diskCache)
			client.with(tlsext.WithSuites(pair...))
			server.with(tlsext.WithSuites(pair...))
			wantResumed(t, client, server, false)
			wantResumed(t, client, server, true)
			map[bool]*side{true: client, false: server}[onClient].with(tlsext.WithSuites(pair[1]))
			wantResumed(t, client, server, false)
		}
	}
}

// Private code points are nobody's, so one may stand for another cipher by the time that a session returns.
func TestSessionNeedsTheNameOfItsSuite(t *testing.T) {
	other := ownSuite
	other.Name = "TLS_OTHER_SHA384"
	for _, onClient := range []bool{false, true} {
		client, server := sides(ecdsaPKI())
		client.ClientSessionCache = new(diskCache)
		client.with(tlsext.WithSuites(ownSuite))
		server.with(tlsext.WithSuites(ownSuite))
		wantResumed(t, client, server, false)
		map[bool]*side{true: client, false: server}[onClient].with(tlsext.WithSuites(other))
		wantResumed(t, client, server, false)
		wantResumed(t, client, server, true)
	}
}

func TestOwnSuiteOverGuardedConfigs(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.Config, server.Config = Must(tlsext.ClientConfig(client.Config)), Must(tlsext.ServerConfig(server.Config))
	client.with(tlsext.WithSuites(ownSuite))
	server.with(client.options...)
	connect(t, client, server)
}

// A guard has not been told of the plug-in, so it cannot read this session, which its policy would refuse.
func TestGuardPassesNoSessionUnread(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.ClientSessionCache, client.CurvePreferences = new(diskCache), []tls.CurveID{tls.X25519}
	client.with(tlsext.WithSuites(ownSuite, ciphers.AES256GCM()))
	server.with(client.options...)
	server.SetSessionTicketKeys([][32]byte{{1}})
	wantResumed(t, client, server, false)

	client.CurvePreferences = nil
	server.Config = Must(tlsext.ServerConfig(server.Config, tlsext.WithPolicy(tlsext.RequireKeyExchange)))
	server.with(tlsext.WithSuites(ciphers.AES256GCM(), ownSuite))
	wantResumed(t, client, server, false)
}

// A roomyAEAD first copies the whole ciphertext to dst, and moves if that has no room for it.
type roomyAEAD struct{ cipher.AEAD }

func (a roomyAEAD) Open(dst, nonce, ciphertext, additionalData []byte) ([]byte, error) {
	out := append(dst, ciphertext...)
	return a.AEAD.Open(out[:len(dst)], nonce, out[len(dst):], additionalData)
}

func TestOwnSuiteKeepsToTheReadersBuffer(t *testing.T) {
	suite := ownSuite
	suite.NewAEAD = func(key []byte) (cipher.AEAD, error) { return roomyAEAD{Must(chacha20poly1305.New(key))}, nil }
	client, server := sides(ecdsaPKI())
	client.with(tlsext.WithSuites(suite))
	server.with(client.options...)
	c, s := connect(t, client, server)
	const text, room = "hello", 8
	for _, size := range []int{room, 64} {
		memory := []byte(strings.Repeat(".", size))
		Must(io.WriteString(c, text))
		WantEqual(t, "text", string(memory[:Must(s.Read(memory[:room]))]), text)
		WantEqual(t, "what follows the buffer", string(memory[room:]), strings.Repeat(".", size-room))
	}
}

func TestOwnSuiteThatStopsMakingAEADs(t *testing.T) {
	suite, broken := ownSuite, false
	suite.NewAEAD = func(key []byte) (cipher.AEAD, error) {
		if broken {
			return nil, nil
		}
		return chacha20poly1305.New(key)
	}
	client, server := sides(ecdsaPKI())
	client.with(tlsext.WithSuites(suite))
	server.with(client.options...)
	broken = true
	_, s := try(t, client, server)
	WantError(t, s.err, "needs an AEAD")
}

func TestOwnSuiteIsNotCNSA2(t *testing.T) {
	client, server := sides(cnsa2PKI())
	client.with(tlsext.WithGroups(mlkem.MLKEM1024()), tlsext.WithSuites(ownSuite))
	server.with(client.options...)
	c, _ := connect(t, client, server)
	WantEqual(t, "rating", c.report().Ratings.KeyExchange, "post-quantum")
	wantIs(t, tlsext.CheckClientConfig(client.Config, cnsa2, tlsext.WithSuites(ownSuite)), tlsext.ErrPolicy)

	server.with(cnsa2, tlsext.WithSuites(ownSuite, ciphers.AES256GCM()))
	_, s := try(t, client, server)
	wantIs(t, s.err, tlsext.ErrPolicy)
}

func TestInvalidSuites(t *testing.T) {
	type suite = ciphers.Suite
	gcm := func(nonce int) func([]byte) (cipher.AEAD, error) {
		return func(key []byte) (cipher.AEAD, error) {
			return cipher.NewGCMWithNonceSize(Must(aes.NewCipher(key)), nonce)
		}
	}
	client, _ := sides(ecdsaPKI())
	for want, change := range map[string]func(*suite){
		"built-in TLS_AES_256_GCM": func(s *suite) { *s = ciphers.AES256GCM(); s.NewAEAD = gcm(12) },
		"built-in TLS_AES_128_GCM": func(s *suite) { s.Name = "tls_aes_128_gcm_sha256" },
		"built-in TLS_CHACHA20":    func(s *suite) { s.ID = tls.TLS_CHACHA20_POLY1305_SHA256 },
		"built-in TLS_ECDHE_RSA":   func(s *suite) { s.ID = tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 },
		"same name or code point":  func(s *suite) { s.ID = ownSuite.ID },
		"needs an ID, a name and":  func(s *suite) { s.NewAEAD = nil },
		"0x5600 is reserved":       func(s *suite) { s.ID = tls.TLS_FALLBACK_SCSV },
		"0xfafa is reserved":       func(s *suite) { s.ID = 0xFAFA },
		"hash is SHA-512":          func(s *suite) { s.Hash = crypto.SHA512 },
		"key is 8 bytes":           func(s *suite) { s.KeySize = 8 },
		"key is 49 bytes":          func(s *suite) { s.KeySize = 49 },
		"limit is 0 records":       func(s *suite) { s.RecordLimit = 0 },
		"nonces of 12 bytes":       func(s *suite) { s.NewAEAD = gcm(16) },
		"tags of 16":               func(s *suite) { s.NewAEAD = func([]byte) (cipher.AEAD, error) { return nil, nil } },
		"no such key": func(s *suite) {
			s.NewAEAD = func([]byte) (cipher.AEAD, error) { return nil, errors.New("no such key") }
		},
	} {
		s := ownSuite
		s.ID, s.Name = 0xFF81, "TLS_OTHER"
		change(&s)
		WantError(t, tlsext.CheckClientConfig(client.Config, tlsext.WithSuites(ownSuite, s)), want)
	}
}
