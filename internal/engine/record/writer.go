package record

import (
	"io"

	"github.com/hybridtls/hybridtls/internal/asm/gcm"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// A Writer gathers records and sends them together. It is not safe for concurrent use.
type Writer struct {
	Sink io.Writer

	// Produced counts the bytes of the records that Add has made.
	Produced int64

	keys
	buf   []byte // nil while nothing is waiting
	dummy bool   // a ChangeCipherSpec is owed
	first bool   // the first ClientHello is being added
}

// SetSecret switches to the keys of a traffic secret.
func (w *Writer) SetSecret(suite *keysched.Suite, secret keysched.Value) error {
	return w.set(suite, secret)
}

// Update switches to the next generation of keys.
func (w *Writer) Update() error { return w.update() }

// Worn reports whether the key is so near its limit that it must be updated
// before another [Batch] of payload, however small its records.
func (w *Writer) Worn() bool { return w.sequence >= w.suite.RecordLimit-Batch }

// DeferChangeCipherSpec puts the dummy record before the next one.
func (w *Writer) DeferChangeCipherSpec() { w.dummy = true }

// AddChangeCipherSpec adds the dummy record now.
func (w *Writer) AddChangeCipherSpec() {
	w.dummy = false
	w.reserve(HeaderSize + 1)
	w.addPlain(ChangeCipherSpec, []byte{1})
}

// Add cuts payload into records of at most size bytes each, protected if there are keys.
func (w *Writer) Add(t Type, payload []byte, size int) {
	if w.dummy {
		w.AddChangeCipherSpec()
	}
	// An old server may drop a first hello whose records name TLS 1.2 (RFC 8446, Section 5.1).
	w.first = w.Produced == 0 && t == Handshake && len(payload) > 0 && wire.Type(payload[0]) == wire.TypeClientHello
	w.reserve(len(payload) + (len(payload)+size-1)/size*overhead)
	for len(payload) > 0 {
		n := min(len(payload), size)
		if w.aead == nil {
			w.addPlain(t, payload[:n])
		} else {
			w.addSealed(t, payload[:n])
		}
		payload = payload[n:]
	}
	w.first = false
}

// AddPadded is Add for protected records, with that many zeros among them (Section 5.4). Their
// lengths show only the sum of both. The payload must have a byte for each record.
func (w *Writer) AddPadded(t Type, payload []byte, padding int) {
	if w.dummy {
		w.AddChangeCipherSpec()
	}
	for total := len(payload) + padding; total > 0; total -= MaxPlaintext {
		size, later := min(total, MaxPlaintext), (total-1)/MaxPlaintext
		n := min(size, len(payload)-later)
		w.reserve(size + overhead)
		w.addHeader(ApplicationData, size+1+tagSize)
		start := len(w.buf)
		w.buf = append(append(append(w.buf, payload[:n]...), byte(t)), make([]byte, size-n)...)
		w.buf = w.aead.Seal(w.buf[:start], w.currentNonce(), w.buf[start:], w.buf[start-HeaderSize:start])
		w.sequence++
		payload = payload[n:]
	}
}

func (w *Writer) reserve(size int) {
	if size += len(w.buf); size > cap(w.buf) {
		w.buf = move(w.buf, w.buf, size)
	}
}

func (w *Writer) addHeader(t Type, size int) {
	minor := byte(3)
	if w.first {
		minor = 1
	}
	w.buf = append(w.buf, byte(t), 3, minor, byte(size>>8), byte(size))
	w.Produced += int64(HeaderSize + size)
}

func (w *Writer) addPlain(t Type, payload []byte) {
	w.addHeader(t, len(payload))
	w.buf = append(w.buf, payload...)
}

func (w *Writer) addSealed(t Type, payload []byte) {
	w.addHeader(ApplicationData, len(payload)+1+tagSize)
	start := len(w.buf)
	header := w.buf[start-HeaderSize:]
	if sealer, ok := w.aead.(gcm.SuffixSealer); ok {
		w.buf = sealer.SealWithSuffix(w.buf, w.currentNonce(), payload, byte(t), header)
	} else {
		w.buf = append(append(w.buf, payload...), byte(t))
		w.buf = w.aead.Seal(w.buf[:start], w.currentNonce(), w.buf[start:], header)
	}
	w.sequence++
}

// Flush sends the gathered records in one write.
func (w *Writer) Flush() error {
	if w.buf == nil {
		return nil
	}
	_, err := w.Sink.Write(w.buf)
	putBuffer(w.buf)
	w.buf = nil
	return err
}
