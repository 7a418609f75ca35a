package tlsext

import (
	"io"
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

func FuzzClient(f *testing.F) { fuzzConn(f, true) }
func FuzzServer(f *testing.F) { fuzzConn(f, false) }

// fuzzConn has a peer that holds the keys send arbitrary records before one of
// its handshake messages, or after the last. Each record is a type, a length
// and a payload. The type 0 stands for bytes that go on the wire as they are.
func fuzzConn(f *testing.F, client bool) {
	c, p := faultPair(client)
	var step uint8
	p.before = func(_ *faultPeer, m wire.Message) []byte {
		var seed []byte
		for piece := range slices.Chunk(m, 255) {
			seed = append(append(seed, byte(record.Handshake), byte(len(piece))), piece...)
		}
		f.Add(step, false, seed)
		f.Add(step, true, []byte("\x00\x06"+faultDummy+"\x15\x02"+faultCanceled))
		step++
		return m
	}
	if err := p.shake(c); err != nil {
		f.Fatal(err)
	}
	f.Add(step, false, []byte("\x17\x04data\x16\x12"+faultTicket+"\x16\x05"+string(wire.KeyUpdate)))

	f.Fuzz(func(t *testing.T, step uint8, retry bool, records []byte) {
		var options []Option
		if retry {
			options = append(options, WithKeyShares())
		}
		c, p := faultPair(client, options...)
		sent, intruded := 0, false
		inject := func() (messages bool) {
			for len(records) > 2 {
				kind, payload := record.Type(records[0]), records[2:min(len(records), 2+int(records[1]))]
				if records = records[2+len(payload):]; kind == 0 {
					p.sendRaw(string(payload))
				} else {
					p.send(kind, string(payload))
				}
				messages = messages || len(payload) > 0 && (kind == record.Handshake || kind == record.ApplicationData)
			}
			return messages
		}
		p.before = func(_ *faultPeer, m wire.Message) []byte {
			if sent++; sent == int(step)+1 {
				intruded = inject()
			}
			return m
		}
		if p.shake(c) == nil {
			if intruded {
				t.Fatal("the handshake survived an extra message")
			}
			inject()
			io.Copy(c, c)
		}
		if p.alert == alert.InternalError { // as a panic would be
			t.Errorf("bytes from the peer caused an internal error: %v; %v", c.outcome.Err, c.readErr)
		}
	})
}
