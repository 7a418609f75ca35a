package record

import (
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
)

// maxSkipped bounds the refused early data that is read and thrown away.
const maxSkipped = 64 << 10

// A Reader reads records. It is not safe for concurrent use.
type Reader struct {
	Source io.Reader

	// ExpectFlight makes room for a server's whole flight in one read. On an
	// unbuffered pipe, the ticket at its end would otherwise block both sides.
	ExpectFlight bool

	// AnyVersion takes what crypto/tls takes for the version of a first record.
	AnyVersion bool

	// Consumed counts the bytes of the records that Next has taken.
	Consumed int64

	keys
	buf    []byte // nil while nothing is waiting
	start  int    // of what is unread in buf
	opened bool   // a protected record has come
	skip   int    // how much early data may still be skipped
}

// SetSecret switches to the keys of a traffic secret.
func (r *Reader) SetSecret(suite *keysched.Suite, secret keysched.Value) error {
	return r.set(suite, secret)
}

// Update switches to the next generation of keys.
func (r *Reader) Update() error { return r.update() }

// Protected reports whether records are expected to be encrypted.
func (r *Reader) Protected() bool { return r.aead != nil }

// SkipEarlyData makes Next pass over records that it has no key for, until one opens.
func (r *Reader) SkipEarlyData() { r.skip = maxSkipped }

// Unread returns the bytes that have been read from Source and not yet taken.
func (r *Reader) Unread() []byte { return r.buf[r.start:] }

// Ready reports whether Next can go without reading from Source.
func (r *Reader) Ready() bool {
	unread := r.Unread()
	return len(unread) >= HeaderSize && len(unread) >= HeaderSize+int(binary.BigEndian.Uint16(unread[3:]))
}

// Release gives up the buffer if it is empty. The last record is then no longer valid.
func (r *Reader) Release() {
	if r.buf != nil && r.start == len(r.buf) {
		putBuffer(r.buf)
		r.buf, r.start = nil, 0
	}
}

// A Record is valid until the next call of Next or Release.
type Record struct {
	Type    Type
	Payload []byte
	Wire    []byte // as it came, if it was not protected
	Direct  bool   // Payload is at the start of the caller's buffer
}

// Next returns the next record. If it is protected and fits into direct, it is
// opened there. An error from Source leaves the reader able to go on.
func (r *Reader) Next(direct []byte) (Record, error) {
	for {
		raw, err := r.frame()
		if err != nil {
			return Record{}, err
		}
		t := Type(raw[0])
		if t != ApplicationData {
			return r.plain(t, raw)
		}
		if r.Protected() {
			if record, ok, err := r.open(raw, direct); ok {
				return record, err
			}
		}
		if r.skip == 0 && r.Protected() {
			return Record{}, alert.Wrap(alert.BadRecordMAC, alert.BadRecordMAC)
		}
		if r.skip == 0 {
			return Record{}, alert.Errorf(alert.UnexpectedMessage, "unexpected application data before the handshake has keys")
		}
		if r.skip -= len(raw); r.skip <= 0 {
			return Record{}, alert.Errorf(alert.UnexpectedMessage, "refused early data is over the limit of %d bytes", maxSkipped)
		}
	}
}

func (r *Reader) plain(t Type, raw []byte) (Record, error) {
	// A peer that fails on our hello has no keys with which to say so.
	if r.Protected() && t != ChangeCipherSpec && (t != Alert || r.opened) {
		return Record{}, alert.Errorf(alert.UnexpectedMessage, "unexpected unprotected record of type %d", t)
	}
	if size := len(raw) - HeaderSize; size > MaxPlaintext {
		return Record{}, overflow(size, MaxPlaintext)
	}
	if t == Handshake {
		r.skip = 0 // a second hello ends the early data
	}
	return Record{Type: t, Payload: raw[HeaderSize:], Wire: raw}, nil
}

// open decrypts a record, and reports whether it was authentic.
func (r *Reader) open(raw, direct []byte) (record Record, authentic bool, err error) {
	header, sealed := raw[:HeaderSize], raw[HeaderSize:]
	into := sealed
	if len(direct) > 0 && len(direct) >= len(sealed)-tagSize {
		into = slices.Clip(direct) // an AEAD may write up to the capacity, and may move its output elsewhere
	}
	inner, err := r.aead.Open(into[:0], r.currentNonce(), sealed, header)
	if err != nil {
		return record, false, nil
	}
	r.sequence++
	r.opened, r.skip = true, 0
	if len(inner) > MaxPlaintext+1 {
		return record, true, overflow(len(inner)-1, MaxPlaintext)
	}
	end := typePosition(inner)
	if end < 0 {
		return record, true, alert.Errorf(alert.UnexpectedMessage, "protected record has no content type")
	}
	record.Type, record.Payload = Type(inner[end]), inner[:end]
	record.Direct = len(direct) > 0 && &inner[0] == &direct[0]
	if record.Type == ChangeCipherSpec {
		return record, true, alert.Errorf(alert.UnexpectedMessage, "unexpected protected ChangeCipherSpec")
	}
	return record, true, nil
}

// typePosition returns the index of the last byte that is not zero, or -1.
// Its time shows whether the sender padded, but not by how much.
func typePosition(inner []byte) int {
	last := len(inner) - 1
	if last < 0 || inner[last] != 0 {
		return last
	}
	position := -1
	for i, b := range inner {
		position = subtle.ConstantTimeSelect(subtle.ConstantTimeByteEq(b, 0), position, i)
	}
	return position
}

func overflow(size, limit int) error {
	return alert.Errorf(alert.RecordOverflow, "record of %d bytes is over the limit of %d", size, limit)
}

// frame takes one whole record off the stream.
func (r *Reader) frame() ([]byte, error) {
	r.Release()
	if err := r.fill(HeaderSize); err != nil {
		return nil, err
	}
	header := [HeaderSize]byte(r.Unread())
	size := int(binary.BigEndian.Uint16(header[3:]))
	refuse := func(code tls.AlertError, format string, args ...any) error {
		return alert.Wrap(code, tls.RecordHeaderError{Msg: fmt.Sprintf(format, args...), RecordHeader: header})
	}
	knownVersion := header[1] == 3 || r.AnyVersion && !r.Protected() && header[1] < 0x10
	switch t := Type(header[0]); {
	case r.Consumed == 0 && t == sslv2:
		return nil, refuse(alert.ProtocolVersion, "unsupported SSLv2 handshake received")
	case r.Consumed == 0 && (t != Handshake && t != Alert || !knownVersion):
		return nil, refuse(alert.UnexpectedMessage, "first record does not look like a TLS handshake")
	case !knownVersion || t == ApplicationData && header[2] != 3 && r.skip == 0:
		return nil, refuse(alert.ProtocolVersion, "received record with version %x", header[1:3])
	case size > maxCiphertext:
		return nil, refuse(alert.RecordOverflow, "oversized record of %d bytes, over the limit of %d", size, maxCiphertext)
	}
	size += HeaderSize
	if err := r.fill(size); err != nil {
		return nil, err
	}
	raw := r.Unread()[:size]
	r.start += size
	r.Consumed += int64(size)
	return raw, nil
}

// fill reads until need bytes are unread. It takes a large buffer only once the
// peer has filled a small one, and not on the word of a header.
func (r *Reader) fill(need int) error {
	for idle := 0; len(r.Unread()) < need; {
		switch full := len(r.buf) == cap(r.buf); {
		case r.buf == nil && r.ExpectFlight:
			r.buf = getBuffer(mediumSize)
		case r.buf == nil:
			r.buf = getBuffer(smallSize)
		case full && cap(r.buf) < largeSize && r.opened:
			r.buf, r.start = move(r.Unread(), r.buf, largeSize), 0
		case full && need > cap(r.buf): // anyone can send this much, and then stall
			r.buf, r.start = move(r.Unread(), r.buf, mediumSize), 0
		case r.start > 0 && (full || r.start+need > cap(r.buf)):
			r.buf, r.start = r.buf[:copy(r.buf, r.Unread())], 0
		}
		n, err := r.Source.Read(r.buf[len(r.buf):cap(r.buf)])
		r.buf = r.buf[:len(r.buf)+n]
		switch {
		case len(r.Unread()) >= need:
			return nil
		case err == io.EOF && len(r.Unread()) > 0:
			return io.ErrUnexpectedEOF
		case err != nil:
			return err
		case n == 0:
			if idle++; idle == 100 {
				return io.ErrNoProgress
			}
		}
	}
	return nil
}
