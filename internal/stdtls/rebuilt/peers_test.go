package rebuilt_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/record"
	enginewire "github.com/hybridtls/hybridtls/internal/engine/wire"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

// answerTo returns the start of what a server writes to a client that sends only these bytes.
func answerTo(asServer wrapper, server *tls.Config, sent []byte) []byte {
	near, far := socketPair()
	defer near.Close()
	Must(near.Write(sent))
	near.(*net.TCPConn).CloseWrite()
	if header, ok := errors.AsType[tls.RecordHeaderError](asServer(far, server).Handshake()); ok && header.Conn != nil {
		io.WriteString(header.Conn, "no TLS")
	}
	far.(*net.TCPConn).CloseWrite()
	defer far.Close()
	answer := Must(io.ReadAll(near))
	if len(answer) > record.HeaderSize && answer[0] == byte(record.Handshake) {
		return []byte("a hello")
	}
	if len(answer) > record.HeaderSize && answer[0] == byte(record.Alert) {
		return answer[record.HeaderSize:]
	}
	return answer
}

// firstRecord returns a hello of TLS 1.3 with only X25519, as edit has left it.
func firstRecord(recordVersion byte, edit func(*enginewire.ClientHello)) []byte {
	h := enginewire.ClientHello{
		LegacyVersion: tls.VersionTLS12, Random: make([]byte, 32), Compression: []byte{0},
		CipherSuites: enginewire.Codes{0x13, 0x01}, Versions: enginewire.Codes{3, 4}, Groups: enginewire.Codes{0, 29},
	}
	h.Schemes, h.KeyShares = enginewire.Codes{4, 3}, h.KeyShares.With(tls.X25519, bytes.Repeat([]byte{9}, 32))
	edit(&h)
	m := h.Append(new(enginewire.Builder))
	return append([]byte{byte(record.Handshake), recordVersion, 1, byte(len(m) >> 8), byte(len(m))}, m...)
}

func TestOddFirstBytes(t *testing.T) {
	needAll(t)
	_, server := configs(ecdsaPKI())
	for name, sent := range map[string][]byte{
		"a good hello":       firstRecord(3, func(*enginewire.ClientHello) {}),
		"a record of SSL 2":  firstRecord(2, func(*enginewire.ClientHello) {}),
		"the version of SSL": firstRecord(3, func(h *enginewire.ClientHello) { h.LegacyVersion = 0x0300 }),
		"no key shares":      firstRecord(3, func(h *enginewire.ClientHello) { h.KeyShares = nil }),
		"no groups":          firstRecord(3, func(h *enginewire.ClientHello) { h.Groups = nil }),
		"no schemes":         firstRecord(3, func(h *enginewire.ClientHello) { h.Schemes = nil }),
		"a key without modes": firstRecord(3, func(h *enginewire.ClientHello) {
			h.PSKs = []enginewire.PSK{{Identity: []byte{1}, Binder: make([]byte, 32)}}
		}),
		"a hello of SSL 2": []byte("\x80\x2e\x01\x00\x02"),
		"JSON":             []byte(`{"id":1}`),
	} {
		WantEqual(t, "the answer to "+name, string(answerTo(tls.Server, server, sent)), string(answerTo(stockServer, server, sent)))
	}
}

// twoShares makes a hello that crypto/tls takes, and our parser does not.
func twoShares(h *enginewire.ClientHello) { h.KeyShares = append(h.KeyShares, h.KeyShares...) }

// A client can choose crypto/tls by a fault in its hello, and must gain nothing by that.
func TestHelloThatOnlyCryptoTLSParses(t *testing.T) {
	_, server := configs(ecdsaPKI())
	answer := func(sent []byte) string { return string(answerTo(tls.Server, server, sent)) }
	fatal := func(code tls.AlertError) string { return string([]byte{2, byte(code)}) }
	t.Run("no variable", func(t *testing.T) {
		needAll(t)
		WantEqual(t, "the answer", answer(firstRecord(3, twoShares)), "a hello")
	})
	t.Run("a policy", func(t *testing.T) {
		if inProcessWith(t, "HYBRIDTLS_POLICY=require-kex") {
			WantEqual(t, "the answer", answer(firstRecord(3, twoShares)), fatal(alert.HandshakeFailure))
		}
	})
	t.Run("a rule", func(t *testing.T) {
		if inProcessWith(t, rulesIn(t, "[[rule]]\npolicy = 'require-kex'")) {
			WantEqual(t, "the answer", answer(firstRecord(3, twoShares)), fatal(alert.HandshakeFailure))
		}
	})
	t.Run("a long list behind the fault", func(t *testing.T) {
		needAll(t)
		groups := append(bytes.Repeat([]byte{0x7a, 0x7a}, 4000), 0, 29)
		sent := firstRecord(3, func(h *enginewire.ClientHello) {
			twoShares(h)
			h.Groups = groups
		})
		WantEqual(t, "the answer", answer(lastExtension(sent, enginewire.ExtGroups)), fatal(alert.IllegalParameter))
	})
}

// lastExtension moves one to the end of the hello in a record.
func lastExtension(sent []byte, t enginewire.Extension) []byte {
	var h enginewire.ClientHello
	h.Parse(sent[record.HeaderSize:]) // which has the extensions even if one has a fault
	data := h.Extensions.Find(t)
	whole := append([]byte{byte(t >> 8), byte(t), byte(len(data) >> 8), byte(len(data))}, data...)
	return append(bytes.Replace(sent, whole, nil, 1), whole...)
}

func TestRefusedHelloIsStillShown(t *testing.T) {
	if !inProcessWith(t, "HYBRIDTLS_POLICY=require-kex") {
		return
	}
	client, server := configs(ecdsaPKI())
	client.MaxVersion = tls.VersionTLS12
	var seen string
	server.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		seen = hello.ServerName + describe(hello.SupportedVersions)
		return nil, nil
	}
	_, s := try(stockClient, client, tls.Server, server)
	WantError(t, s.err, "policy")
	WantEqual(t, "the hello", seen, "localhost{771,}")
}

func TestClientThatVerifiesInACallback(t *testing.T) {
	needAll(t)
	client, server := configs(ecdsaPKI())
	server.Certificates = []tls.Certificate{falconPKI().Server, ecdsaPKI().Server}
	client.RootCAs, client.InsecureSkipVerify = nil, true
	client.VerifyConnection = func(state tls.ConnectionState) error {
		return state.PeerCertificates[0].CheckSignatureFrom(ecdsaPKI().Intermediate.Leaf)
	}
	connect(t, tls.Client, client, tls.Server, server)
}

func TestSpareWithAKeyThatWeCannotRead(t *testing.T) {
	needAll(t)
	spare := testpki.CA("spare", falcon.Falcon512(), nil).Leaf
	key := bytes.Clone(spare.RawSubjectPublicKeyInfo)
	key[len(key)-897] = 8 // the degree, which Falcon-512 has as 9
	der := bytes.Replace(spare.Raw, spare.RawSubjectPublicKeyInfo, key, 1)
	WantEqual(t, "the certificate's key", Must(x509.ParseCertificate(der)).PublicKey, nil)
	_, err := x509.ParsePKIXPublicKey(key)
	WantError(t, err, "not supported")

	client, server := configs(ecdsaPKI())
	chain := &server.Certificates[0].Certificate
	*chain = append((*chain)[:len(*chain):len(*chain)], der)
	connect(t, tls.Client, client, tls.Server, server)
}

// A loneLog notices two writers at once.
type loneLog struct{ writers, clashes atomic.Int32 }

func (l *loneLog) Write(line []byte) (int, error) {
	if l.writers.Add(1) > 1 {
		l.clashes.Add(1)
	}
	time.Sleep(2 * time.Millisecond)
	l.writers.Add(-1)
	return len(line), nil
}

func TestKeyLogHasOneLockForAllVersions(t *testing.T) {
	needAll(t)
	var log loneLog
	var all sync.WaitGroup
	for i := range 10 {
		client, server := configs(ecdsaPKI())
		client.MaxVersion, client.KeyLogWriter, server.KeyLogWriter = tls.VersionTLS12+uint16(i%2), &log, &log
		all.Go(func() { try(tls.Client, client, tls.Server, server) })
	}
	all.Wait()
	WantEqual(t, "clashes", log.clashes.Load(), 0)
}
