package handshake

import (
	"errors"
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

func wantConnected(t *testing.T, f flow, a, b *party) {
	t.Helper()
	if !a.Done() || !b.Done() {
		t.Fatalf("the handshake failed: %v; %v", a.err, b.err)
	}
	if a.read[Application] != b.write[Application] || a.write[Application] != b.read[Application] ||
		a.EarlyData && a.read[Early] != b.write[Early] {
		t.Error("the sides have different keys")
	}
	for _, p := range []*party{a, b} {
		if p.Retried != f.retried || p.Resumed != f.resumed || (p.Auth.ClientScheme != 0) != f.mutual || p.EarlyData != (f.quic && f.resumed && !f.retried) {
			t.Errorf("the handshake took another course: %+v", p.Handshake)
		}
	}
}

// wantRefused checks that p has failed with the alert, and cannot read application data.
func wantRefused(t *testing.T, what any, p *party, want error) {
	t.Helper()
	if _, keyed := p.read[Application]; p.Done() || keyed || !errors.Is(p.err, want) {
		t.Errorf("%v: done is %v, error is %v; want %v", what, p.Done(), p.err, want)
	}
}

func TestMessagesInPieces(t *testing.T) {
	eachRole(t, func(t *testing.T, f flow, client bool) {
		for _, size := range []int{1, 3, 5, 64, 1 << 16} {
			tested, peer := f.begin(client)
			var flight []byte
			talk(tested, peer, func(_ int, m wire.Message) (pieces [][]byte) {
				if flight = append(flight, m...); endsFlight(m.Type()) || m.Type() == wire.TypeNewSessionTicket {
					pieces, flight = slices.Collect(slices.Chunk(flight, size)), nil
				}
				return pieces
			})
			wantConnected(t, f, tested, peer)
		}
	})
}

// In place of each message, the header of every other type is refused at once.
func TestEveryWrongType(t *testing.T) {
	eachRole(t, func(t *testing.T, f flow, client bool) {
		script := f.script(client)
		for i, due := range script {
			for n := range 256 {
				wrong := wire.Type(n)
				if wrong == due.Type() || legalInstead(script, i, wrong) {
					continue
				}
				if n > 25 && n < 254 || testing.Short() && n%4 != i%4 { // the unassigned are all alike
					continue
				}
				tested := f.disturb(client, i, func(wire.Message) [][]byte { return [][]byte{{byte(wrong)}} })
				wantRefused(t, []any{wrong, "for", due.Type()}, tested, alert.UnexpectedMessage)
			}
		}
	})
}

// legalInstead reports the one choice in RFC 8446, Appendix A: whether a
// CertificateRequest follows EncryptedExtensions.
func legalInstead(script []wire.Message, i int, t wire.Type) bool {
	return i > 0 && script[i-1].Type() == wire.TypeEncryptedExtensions && script[i].Type() != wire.TypeFinished &&
		(t == wire.TypeCertificate || t == wire.TypeCertificateRequest)
}

// rearrange gives the tested side the peer's messages in the given order. One
// that the peer has not yet sent comes from script, an earlier handshake.
func (f flow) rearrange(client bool, script []wire.Message, order []int) *party {
	tested, peer := f.begin(client)
	passed := 0
	for _, i := range order {
		for ; passed < len(tested.sent); passed++ {
			peer.feed(tested.sent[passed])
		}
		if i < len(peer.sent) {
			tested.feed(peer.sent[i])
		} else {
			tested.feed(script[i])
		}
	}
	return tested
}

func TestSkippedRepeatedAndReordered(t *testing.T) {
	eachRole(t, func(t *testing.T, f flow, client bool) {
		script := f.script(client)
		var inOrder []int
		for i := range script {
			inOrder = append(inOrder, i)
		}
		last := len(script) - 1
		for i, m := range script {
			skipped := f.rearrange(client, script, slices.Delete(slices.Clone(inOrder), i, i+1))
			switch what := []any{"without", i, m.Type()}; {
			case i == last:
				wantRefused(t, what, skipped, nil) // still waiting
			case m.Type() == wire.TypeCertificateRequest:
				wantRefused(t, what, skipped, alert.DecryptError) // legal, but not what the server signed
			case i == 0 && f.retried && client:
				wantRefused(t, what, skipped, alert.IllegalParameter) // a ServerHello for a share that we have not sent
			case i == 0 && f.retried && !(f.resumed && f.mutual): // unless a certificate is now due, only the proof fails
				wantRefused(t, what, skipped, alert.DecryptError)
			default:
				wantRefused(t, what, skipped, alert.UnexpectedMessage)
			}

			repeated := f.rearrange(client, script, slices.Insert(slices.Clone(inOrder), i, i))
			switch what := []any{"twice", i, m.Type()}; {
			case i == last: // the handshake is over, and the connection must end
				if repeated.Done() || !errors.Is(repeated.err, alert.UnexpectedMessage) {
					t.Errorf("%v: %v", what, repeated.err)
				}
			case i == 0 && f.retried && !client:
				wantRefused(t, what, repeated, alert.IllegalParameter) // a second hello, without the share
			default:
				wantRefused(t, what, repeated, alert.UnexpectedMessage)
			}

			for j := i + 1; j <= last; j++ {
				order := slices.Clone(inOrder)
				order[i], order[j] = j, i
				want := error(alert.UnexpectedMessage)
				if f.retried && j == 1 && client {
					want = alert.IllegalParameter // a ServerHello for a share that we have not sent
				}
				wantRefused(t, order, f.rearrange(client, script, order), want)
			}
		}
	})
}

func TestNothingFollowsAChangeOfKeys(t *testing.T) {
	eachRole(t, func(t *testing.T, f flow, client bool) {
		script := f.script(client)
		for i, m := range script {
			if kind := m.Type(); kind == wire.TypeClientHello || kind == wire.TypeServerHello || kind == wire.TypeFinished {
				next := script[min(i+1, len(script)-1)]
				tested := f.disturb(client, i, func(m wire.Message) [][]byte { return [][]byte{append(m, next[0])} })
				wantRefused(t, kind, tested, alert.UnexpectedMessage)
			}
		}
	})
}

var ticket = wire.Message{byte(wire.TypeNewSessionTicket), 0, 0, 14, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0}

func TestFloodOfTicketsOnQUIC(t *testing.T) {
	client, server := flow{quic: true, resumed: true}.begin(true)
	talk(client, server, nil)
	if client.feed(slices.Repeat(ticket, 900)); client.err != nil || client.stored != 32 {
		t.Errorf("%d sessions were stored; error: %v", client.stored, client.err)
	}
}

func TestAfterTheHandshake(t *testing.T) {
	eachRole(t, func(t *testing.T, f flow, client bool) {
		for _, m := range append(f.script(client), ticket, wire.KeyUpdate, wire.Message{byte(wire.TypeCertificateRequest)}) {
			tested, peer := f.begin(client)
			talk(tested, peer, nil)
			want := error(alert.UnexpectedMessage)
			if m.Type() == wire.TypeNewSessionTicket && client || m.Type() == wire.TypeKeyUpdate && !f.quic {
				want = nil
			}
			if tested.feed(m); !errors.Is(tested.err, want) {
				t.Errorf("%v: %v, want %v", m.Type(), tested.err, want)
			}
		}
	})
}
