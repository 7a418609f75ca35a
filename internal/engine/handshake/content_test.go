package handshake

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	issuing "github.com/hybridtls/hybridtls/internal/pki/ca"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
	"github.com/hybridtls/hybridtls/sig"
)

// The last byte of these messages belongs to a proof.
func TestWrongProofs(t *testing.T) {
	eachRole(t, func(t *testing.T, f flow, client bool) {
		script := f.script(client)
		for i, m := range script {
			binds := f.resumed && m.Type() == wire.TypeClientHello && script[i+1].Type() != wire.TypeClientHello
			if !binds && m.Type() != wire.TypeCertificateVerify && m.Type() != wire.TypeFinished {
				continue
			}
			tested := f.disturb(client, i, func(m wire.Message) [][]byte { m[len(m)-1] ^= 1; return [][]byte{m} })
			wantRefused(t, m.Type(), tested, alert.DecryptError)
			if name := map[wire.Type]string{wire.TypeClientHello: "binder", wire.TypeCertificateVerify: "signature", wire.TypeFinished: "Finished"}[m.Type()]; !strings.Contains(fmt.Sprint(tested.err), name) {
				t.Errorf("a wrong %s is noticed only later: %v", name, tested.err)
			}
		}
		empty := f.disturb(client, len(script)-1, func(wire.Message) [][]byte { return [][]byte{{byte(wire.TypeFinished), 0, 0, 0}} })
		wantRefused(t, "empty Finished", empty, alert.DecryptError)
	})
}

// The peer has a trusted chain and a sound transcript, and lacks only the key.
func TestStolenChain(t *testing.T) {
	other := Must(issuing.NewHierarchy(issuing.HierarchyOptions{Scheme: sig.Ed25519()}))
	for _, client := range []bool{true, false} {
		tested, peer := flow{mutual: true}.begin(client)
		peer.config.Certificates[0].PrivateKey = other.Server.PrivateKey
		talk(tested, peer, nil)
		wantRefused(t, client, tested, alert.DecryptError)
	}
}

func TestSizeLimits(t *testing.T) {
	f := flow{mutual: true}
	for _, client := range []bool{true, false} {
		for i, m := range f.script(client) {
			limit := 64 << 10
			if m.Type() == wire.TypeCertificate {
				limit = 256 << 10
			}
			for size, want := range map[int]error{limit: nil, limit + 1: alert.IllegalParameter} {
				tested := f.disturb(client, i, func(wire.Message) [][]byte {
					return [][]byte{{byte(m.Type()), byte(size >> 16), byte(size >> 8), byte(size)}}
				})
				if wantRefused(t, m.Type(), tested, want); want != nil && !strings.Contains(fmt.Sprint(tested.err), fmt.Sprint(size, " bytes, over the limit of ", limit)) {
					t.Errorf("the error lacks the size or the limit: %v", tested.err)
				}
			}
		}
	}
}

// retryWith returns a HelloRetryRequest that answers hello.
func retryWith(hello wire.Message, group tls.CurveID, cookie string) wire.Message {
	var first wire.ClientHello
	Succeed(first.Parse(hello))
	retry := wire.ServerHello{
		LegacyVersion: tls.VersionTLS12, Retry: true, SessionID: first.SessionID, CipherSuite: keysched.Suites(false)[0].ID,
		Version: tls.VersionTLS13, HasGroup: group != 0, Group: group,
	}
	if cookie != "" {
		retry.Cookie = []byte(cookie)
	}
	return retry.Append(new(wire.Builder))
}

func TestRetryWithCookie(t *testing.T) {
	for f, group := range map[flow]tls.CurveID{{}: 0, {retried: true}: tls.X25519, {retried: true, resumed: true}: tls.X25519} {
		client, server := f.begin(true)
		retry := retryWith(client.sent[0], group, "crumbs")
		client.feed(retry)
		var second wire.ClientHello
		if client.err != nil || second.Parse(client.sent[1]) != nil || string(second.Cookie) != "crumbs" {
			t.Fatalf("%+v: cookie is %q, error is %v", f, second.Cookie, client.err)
		}
		// Our server sends no cookies, so it plays one that has restored its state from this one.
		s := server.Machine.(*Server)
		s.firstRound = append(messageHash(keysched.Suites(false)[0], client.sent[0]), retry...)
		client.sent = client.sent[1:]
		if talk(client, server, nil); !client.Done() || !server.Done() || client.Resumed != f.resumed {
			t.Errorf("%+v: client: %v; server: %v", f, client.err, server.err)
		}
	}
}

func TestPointlessRetries(t *testing.T) {
	for name, group := range map[string]tls.CurveID{"no change": 0, "already sent": tls.X25519, "not offered": tls.CurveP256} {
		client, _ := flow{}.begin(true)
		client.feed(retryWith(client.sent[0], group, ""))
		wantRefused(t, name, client, alert.IllegalParameter)
	}
}

// withoutExtensions returns a hello, whose extensions start at the offset, less some of them.
func withoutExtensions(m wire.Message, offset int, drop ...wire.Extension) wire.Message {
	var b wire.Builder
	message := b.OpenMessage(m.Type())
	b.Raw(m[wire.HeaderSize:offset])
	extensions := b.Open(2)
	for t, data := range wire.Extensions(m[offset+2:]).All() {
		if !slices.Contains(drop, t) {
			b.Extension(t, data)
		}
	}
	b.Close(extensions)
	return b.CloseMessage(message)
}

func TestAlertsForServerHellos(t *testing.T) {
	const version, random, compression, extensions = 4, 6, 73, 74 // offsets
	with := func(offset int, text string) func(wire.Message) wire.Message {
		return func(m wire.Message) wire.Message { copy(m[offset:], text); return m }
	}
	without := func(t wire.Extension) func(wire.Message) wire.Message {
		return func(m wire.Message) wire.Message { return withoutExtensions(m, extensions, t) }
	}
	downgraded := func(m wire.Message) wire.Message { return with(random+24, "DOWNGRD\x01")(without(wire.ExtVersions)(m)) }
	for name, test := range map[string]struct {
		resumed bool
		edit    func(wire.Message) wire.Message
		want    error
	}{
		"legacy version":       {false, with(version, "\x03\x00"), alert.ProtocolVersion},
		"compression":          {false, with(compression, "\x01"), alert.DecodeError},
		"no key share":         {false, without(wire.ExtKeyShare), alert.MissingExtension},
		"resumed without one":  {true, without(wire.ExtKeyShare), alert.IllegalParameter},
		"TLS 1.2":              {false, without(wire.ExtVersions), ErrOldServer},
		"downgrade to TLS 1.2": {false, downgraded, alert.IllegalParameter},
	} {
		tested := flow{resumed: test.resumed}.disturb(true, 0, func(m wire.Message) [][]byte { return [][]byte{test.edit(m)} })
		wantRefused(t, name, tested, test.want)
	}
}

// A client that only resumes may leave out both extensions (RFC 8446, Section 9.2).
func TestAlertsForHellosWithoutKeyExchange(t *testing.T) {
	for resumed, want := range map[bool]error{false: alert.MissingExtension, true: alert.HandshakeFailure} {
		tested := flow{resumed: resumed}.disturb(false, 0, func(m wire.Message) [][]byte {
			var hello wire.ClientHello
			Succeed(hello.Parse(m))
			return [][]byte{withoutExtensions(m, len(m)-len(hello.Extensions)-2, wire.ExtGroups, wire.ExtKeyShare)}
		})
		wantRefused(t, resumed, tested, want)
	}
}

// Each would otherwise be acted on as the first hello had it, and be signed for as the second has it.
func TestSecondHelloMayNotChange(t *testing.T) {
	for _, text := range []string{"localhost", "test", "\x13\x02"} {
		tested := flow{retried: true}.disturb(false, 1, func(m wire.Message) [][]byte {
			const afterSessionID = wire.HeaderSize + 2 + 32 + 1 + 32
			m[afterSessionID+bytes.Index(m[afterSessionID:], []byte(text))] ^= 1
			return [][]byte{m}
		})
		wantRefused(t, text, tested, alert.IllegalParameter)
	}
}

// FuzzHandshake splices bytes into one of the peer's messages, in any flow and role.
func FuzzHandshake(f *testing.F) {
	for shape := range flows {
		for index := range uint8(6) {
			f.Add(uint8(shape), index%2 == 0, index, uint16(6), uint8(1), []byte{0, 1})
			f.Add(uint8(shape), index%2 == 1, index/2, uint16(80), uint8(0), []byte{})
		}
	}
	f.Fuzz(func(t *testing.T, shape uint8, client bool, index uint8, offset uint16, cut uint8, insert []byte) {
		changed, finished := false, false
		tested, peer := flows[int(shape)%len(flows)].begin(client)
		talk(tested, peer, func(i int, m wire.Message) [][]byte {
			if i == int(index) {
				from := wire.HeaderSize + int(offset)%(len(m.Body())+1)
				body := slices.Concat(m[wire.HeaderSize:from], insert, m[min(from+int(cut), len(m)):])
				changed = !finished && !bytes.Equal(body, m.Body())
				m = append([]byte{m[0], byte(len(body) >> 16), byte(len(body) >> 8), byte(len(body))}, body...)
			}
			finished = finished || m.Type() == wire.TypeFinished
			return [][]byte{m}
		})
		if changed && tested.Done() {
			t.Error("a changed message went unnoticed")
		}
		for _, err := range []error{tested.err, peer.err} {
			if errors.Is(err, alert.InternalError) && !errors.As(err, new(*HandOver)) { // as a panic would be
				t.Errorf("bytes from the peer caused an internal error: %v", err)
			}
		}
	})
}

// Finished messages and binders are both compared by equalMAC.
func TestTimingOfProofs(t *testing.T) {
	timing.ByHand(t)
	right := make([]byte, 48)
	rand.Read(right)
	want := keysched.NewValue(right)
	var matches int
	experiment := func(equal func([]byte, keysched.Value) bool) timing.Experiment[[]byte] {
		return timing.Experiment[[]byte]{
			Samples: 500_000,
			Prepare: func(nearlyRight bool) []byte {
				guess := make([]byte, len(right))
				rand.Read(guess)
				copy(guess, right[:map[bool]int{true: len(right) - 1}[nearlyRight]])
				guess[len(guess)-1] = ^right[len(right)-1]
				return guess
			},
			Run: func(guess []byte) {
				for range 16 {
					if equal(guess, want) {
						matches++
					}
				}
			},
		}
	}
	t.Run("equalMAC", func(t *testing.T) { experiment(equalMAC).WantConstant(t) })
	t.Run("control", func(t *testing.T) {
		experiment(func(got []byte, want keysched.Value) bool { return slices.Equal(got, want.Bytes()) }).WantLeak(t)
	})
	if matches > 0 {
		t.Error("a wrong guess matched")
	}
}

func TestProtocolThatWasNotOffered(t *testing.T) {
	for quic, want := range map[bool]error{false: alert.IllegalParameter, true: alert.NoApplicationProtocol} {
		const extensions = 1
		tested := flow{quic: quic}.disturb(true, extensions, func(m wire.Message) [][]byte {
			return [][]byte{bytes.Replace(m, []byte("test"), []byte("rest"), 1)}
		})
		wantRefused(t, "another protocol", tested, want)
	}
}
