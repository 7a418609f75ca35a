package handshake

import (
	"crypto/subtle"
	"fmt"
	"hash"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// keys is the key schedule of RFC 8446, Section 7.1, as far as it has got.
type keys struct {
	suite        *keysched.Suite
	transcript   hash.Hash
	schedule     keysched.Schedule
	clientRandom [32]byte // names the connection in a key log

	handshake, application traffic
	resumption             keysched.Value
}

// traffic is the two secrets of one level.
type traffic struct{ client, server keysched.Value }

func (t *traffic) of(client bool) keysched.Value {
	if client {
		return t.client
	}
	return t.server
}

// setSuite starts the transcript.
func (c *core) setSuite(suite *keysched.Suite) {
	c.keys.suite, c.keys.transcript, c.facts.CipherSuite = suite, suite.NewHash(), suite.ID
}

// digest returns the hash of the transcript so far.
func (c *core) digest() keysched.Value {
	return keysched.NewValue(c.keys.transcript.Sum(c.scratch[:0]))
}

// messageHash returns what stands for the first ClientHello in the transcript
// after a retry (Section 4.4.1).
func messageHash(suite *keysched.Suite, hello wire.Message) []byte {
	digest := suite.Digest(hello)
	return append([]byte{byte(wire.TypeMessageHash), 0, 0, byte(suite.HashSize)}, digest.Bytes()...)
}

// binder returns the proof of holding a session's key, over a hello without its
// binders and, after a retry, the messages before it (Section 4.2.11.2).
func binder(suite *keysched.Suite, early keysched.Schedule, firstRound, hello []byte) keysched.Value {
	if firstRound != nil {
		hello = slices.Concat(firstRound, hello)
	}
	return early.Binder(suite.Digest(hello))
}

// confirmation returns the proof that a server has taken the inner hello (RFC 9849, Section
// 7.2). m is its ServerHello or its retry, with zeros where the proof goes.
func (c *core) confirmation(before []byte, m wire.Message, inRetry bool) keysched.Value {
	suite := c.keys.suite
	return suite.Confirmation(c.keys.clientRandom[:], inRetry, suite.Digest(slices.Concat(before, m)))
}

// resumeWith lets a session's key and proofs stand for the certificates.
func (c *core) resumeWith(auth facts.Auth, early keysched.Schedule) {
	c.facts.Resumed, c.facts.Auth, c.keys.schedule = true, auth, early
	if len(auth.Peer) > 0 {
		c.facts.Claimed, c.facts.Proved = auth.Peer[0], !c.isClient // by the binder; a server proves itself in its Finished
	}
}

// enterHandshake mixes in the key exchange, once the transcript has both hellos.
func (c *core) enterHandshake(sharedKey []byte) error {
	k := &c.keys
	if len(sharedKey) == 0 {
		return alert.Errorf(alert.InternalError, "group %s gave an empty secret", c.settings.Options.GroupName(c.facts.Group))
	}
	if !c.facts.Resumed {
		k.schedule, c.facts.Auth.At = k.suite.Start(nil), c.settings.Now()
	}
	k.schedule = k.schedule.Next(sharedKey)
	digest := c.digest()
	k.handshake.client = k.schedule.Derive(keysched.ClientHandshake, digest)
	k.handshake.server = k.schedule.Derive(keysched.ServerHandshake, digest)
	if err := c.writeWith(Handshake, &k.handshake); err != nil {
		return err
	}
	if err := c.transport.SetReadSecret(Handshake, k.suite, k.handshake.of(!c.isClient)); err != nil {
		return err
	}
	return c.logSecrets("HANDSHAKE_TRAFFIC_SECRET", &k.handshake) // last, so that the peer can read an alert
}

// deriveApplication runs once the transcript has the server's Finished.
func (c *core) deriveApplication() {
	k := &c.keys
	k.schedule = k.schedule.Next(nil)
	digest := c.digest()
	k.application.client = k.schedule.Derive(keysched.ClientApplication, digest)
	k.application.server = k.schedule.Derive(keysched.ServerApplication, digest)
	c.facts.ExporterSecret = k.schedule.Derive(keysched.Exporter, digest)
}

func (c *core) logApplication() error { return c.logSecrets("TRAFFIC_SECRET_0", &c.keys.application) }

// deriveResumption runs once the transcript has the client's Finished.
func (c *core) deriveResumption() {
	c.keys.resumption = c.keys.schedule.Derive(keysched.Resumption, c.digest())
}

// connect ends the handshake, and forgets the secrets that only it needed.
func (c *core) connect() (state, error) {
	peer := c.keys.application.of(!c.isClient)
	c.keys, c.ctx = keys{suite: c.keys.suite, resumption: c.keys.resumption}, nil
	if c.quic != nil {
		c.quic.HandshakeDone() // RFC 9001, Section 5.7, wants this before the keys
	}
	return connected, c.transport.SetReadSecret(Application, c.keys.suite, peer)
}

// writeWith sends what has been written, and moves on to the keys of the given level.
func (c *core) writeWith(level Level, secrets *traffic) error {
	if err := c.flush(); err != nil {
		return err
	}
	c.level = level
	return c.transport.SetWriteSecret(level, c.keys.suite, secrets.of(c.isClient))
}

// finishedMAC returns the body of a Finished, from its sender's handshake secret
// and the transcript so far (Section 4.4.4).
func (c *core) finishedMAC(sender keysched.Value) keysched.Value {
	return c.keys.suite.Finished(sender, c.digest())
}

func (c *core) sendFinished() {
	mac := c.finishedMAC(c.keys.handshake.of(c.isClient))
	c.wrote(wire.AppendFinished(c.builder(), mac.Bytes()))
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

func (c *core) logSecrets(name string, secrets *traffic) error {
	if c.settings.Config.KeyLogWriter == nil {
		return nil
	}
	if err := c.logSecret("CLIENT_"+name, secrets.client); err != nil {
		return err
	}
	return c.logSecret("SERVER_"+name, secrets.server)
}

// logSecret writes one line in the SSLKEYLOGFILE format, if the config asks for that.
func (c *core) logSecret(label string, secret keysched.Value) error {
	log := c.settings.Config.KeyLogWriter
	if log == nil {
		return nil
	}
	_, err := fmt.Fprintf(settings.KeyLog{To: log}, "%s %x %x\n", label, c.keys.clientRandom, secret.Bytes())
	return err
}
