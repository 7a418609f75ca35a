package handshake

import (
	"crypto/subtle"
	"fmt"
	"sync"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/keysched"
	"github.com/hybridtls/hybridtls/internal/wire"
)

// setSuite starts the transcript.
func (c *core) setSuite(suite *keysched.Suite) {
	c.suite, c.CipherSuite, c.transcript = suite, suite.ID, suite.NewHash()
}

// digest returns the hash of the transcript so far.
func (c *core) digest() keysched.Value { return keysched.NewValue(c.transcript.Sum(c.scratch[:0])) }

// messageHash returns what stands for the first ClientHello in the transcript
// after a retry (RFC 8446, Section 4.4.1).
func messageHash(suite *keysched.Suite, hello wire.Message) []byte {
	digest := suite.Hash(hello)
	return append([]byte{byte(wire.TypeMessageHash), 0, 0, byte(suite.HashSize)}, digest.Bytes()...)
}

// binder returns the proof of holding a session's key, over a hello without its
// binders and, after a retry, the messages before it (Section 4.2.11.2).
func binder(suite *keysched.Suite, early keysched.Schedule, before, hello []byte) keysched.Value {
	if before != nil {
		hello = append(before[:len(before):len(before)], hello...)
	}
	return early.Binder(suite.Hash(hello))
}

// enterHandshake mixes in the key exchange, once the transcript has both hellos.
func (c *core) enterHandshake(sharedKey []byte) error {
	if len(sharedKey) == 0 {
		return alert.Errorf(alert.InternalError, "group %s gave an empty secret", c.GroupName(c.Group))
	}
	if !c.Resumed {
		c.schedule, c.At = c.suite.Start(nil), c.Now()
	}
	c.schedule = c.schedule.Next(sharedKey)
	digest := c.digest()
	c.clientHandshake = c.schedule.Derive(keysched.ClientHandshake, digest)
	c.serverHandshake = c.schedule.Derive(keysched.ServerHandshake, digest)
	if err := c.logSecrets("HANDSHAKE_TRAFFIC_SECRET", c.clientHandshake, c.serverHandshake); err != nil {
		return err
	}
	own, peer := c.bySide(c.clientHandshake, c.serverHandshake)
	if err := c.writeWith(Handshake, own); err != nil {
		return err
	}
	return c.transport.SetReadSecret(Handshake, c.suite, peer)
}

// deriveApplication runs once the transcript has the server's Finished.
func (c *core) deriveApplication() error {
	c.schedule = c.schedule.Next(nil)
	digest := c.digest()
	c.clientApplication = c.schedule.Derive(keysched.ClientApplication, digest)
	c.serverApplication = c.schedule.Derive(keysched.ServerApplication, digest)
	c.ExporterSecret = c.schedule.Derive(keysched.Exporter, digest)
	return c.logSecrets("TRAFFIC_SECRET_0", c.clientApplication, c.serverApplication)
}

// connect ends the handshake, and forgets the secrets that only it needed.
func (c *core) connect() (state, error) {
	_, peer := c.bySide(c.clientApplication, c.serverApplication)
	var none keysched.Value
	c.clientHandshake, c.serverHandshake, c.clientApplication, c.serverApplication = none, none, none, none
	c.schedule, c.transcript, c.ctx = keysched.Schedule{}, nil, nil
	if c.quic != nil {
		c.quic.HandshakeDone() // RFC 9001, Section 5.7, wants this before the keys
	}
	return connected, c.transport.SetReadSecret(Application, c.suite, peer)
}

func (c *core) bySide(client, server keysched.Value) (own, peer keysched.Value) {
	if c.IsClient {
		return client, server
	}
	return server, client
}

// writeWith sends what has been written, and moves on to the given keys.
func (c *core) writeWith(level Level, secret keysched.Value) error {
	if err := c.flush(); err != nil {
		return err
	}
	c.level = level
	return c.transport.SetWriteSecret(level, c.suite, secret)
}

func (c *core) sendFinished(secret keysched.Value) {
	mac := c.suite.Finished(secret, c.digest())
	b, message := c.begin(wire.TypeFinished)
	b.Raw(mac.Bytes())
	c.end(message)
}

// equalMAC compares a Finished message or a binder in constant time.
func equalMAC(got []byte, want keysched.Value) bool {
	return subtle.ConstantTimeCompare(got, want.Bytes()) == 1
}

func checkFinished(m wire.Message, want keysched.Value) error {
	if !equalMAC(m.Body(), want) {
		return alert.Errorf(alert.DecryptError, "invalid Finished message from the peer")
	}
	return nil
}

func (c *core) logSecrets(name string, client, server keysched.Value) error {
	if c.Config.KeyLogWriter == nil {
		return nil
	}
	if err := c.logSecret("CLIENT_"+name, client); err != nil {
		return err
	}
	return c.logSecret("SERVER_"+name, server)
}

// Connections share a KeyLogWriter, which need not be safe for concurrent use.
var keyLogMutex sync.Mutex

// logSecret writes one line in the SSLKEYLOGFILE format, if the config asks for that.
func (c *core) logSecret(label string, secret keysched.Value) error {
	if c.Config.KeyLogWriter == nil {
		return nil
	}
	keyLogMutex.Lock()
	defer keyLogMutex.Unlock()
	_, err := fmt.Fprintf(c.Config.KeyLogWriter, "%s %x %x\n", label, c.clientRandom, secret.Bytes())
	return err
}
