package record

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

var (
	aes128 = keysched.SuiteByID(tls.TLS_AES_128_GCM_SHA256)
	secret = keysched.NewValue(make([]byte, 32))
)

// reader returns a reader that is past the hellos.
func reader(suite *keysched.Suite, source io.Reader) *Reader {
	r := &Reader{Source: source, Consumed: 1}
	r.SetSecret(suite, secret)
	return r
}

// sealed returns protected records with the given inner plaintexts.
func sealed(inners ...[]byte) []byte {
	var out bytes.Buffer
	w := Writer{Sink: &out}
	w.SetSecret(aes128, secret)
	for _, inner := range inners {
		w.addSealed(Type(inner[len(inner)-1]), inner[:len(inner)-1])
	}
	w.Flush()
	return out.Bytes()
}

func plain(t Type, size int) []byte {
	return append([]byte{byte(t), 3, 3, byte(size >> 8), byte(size)}, make([]byte, size)...)
}

func TestTraces(t *testing.T) {
	types := map[string]Type{"change_cipher_spec": ChangeCipherSpec, "alert": Alert, "handshake": Handshake, "application_data": ApplicationData}
	testenv.EachTrace(t, func(t *testing.T, trace *testenv.Trace) {
		for _, side := range []string{"client", "server"} {
			var pipe bytes.Buffer
			r, w, keys := Reader{Source: &pipe}, Writer{Sink: &pipe}, ""
			for i, want := range trace.Records {
				if want.Side != side {
					continue
				}
				if want.Keys != keys {
					keys = want.Keys
					r.SetSecret(aes128, keysched.NewValue(trace.Secrets[keys]))
					w.SetSecret(aes128, keysched.NewValue(trace.Secrets[keys]))
				}
				w.Add(types[want.Type], want.Payload, MaxPlaintext)
				w.Flush()
				if !bytes.Equal(pipe.Bytes(), want.Wire) {
					t.Errorf("record %d is written as %x, want %x", i, pipe.Bytes(), want.Wire)
				}
				if got, err := r.Next(nil); err != nil || got.Type != types[want.Type] || !bytes.Equal(got.Payload, want.Payload) {
					t.Errorf("record %d is read as %v, %v", i, got, err)
				}
			}
		}
	})
}

func TestOnlyTheFirstHelloHasTheOldVersion(t *testing.T) {
	var out bytes.Buffer
	w := Writer{Sink: &out}
	w.Add(Handshake, []byte{1, 0}, 1)
	w.DeferChangeCipherSpec()
	w.Add(Handshake, []byte{1}, 1)
	w.Flush()
	if got, want := fmt.Sprintf("%x", &out), "160301000101"+"160301000100"+"140303000101"+"160303000101"; got != want {
		t.Errorf("wrote %s, want %s", got, want)
	}
}

func TestRoundTrip(t *testing.T) {
	data := make([]byte, 2*Batch+1)
	for i := range data {
		data[i] = byte(i % 251)
	}
	for _, suite := range keysched.Suites(false) {
		for _, size := range []int{100, smallSize - overhead, smallSize, MaxPlaintext} {
			var pipe bytes.Buffer
			w := Writer{Sink: &pipe}
			w.SetSecret(suite, secret)
			w.Add(ApplicationData, data, size)
			w.Flush()
			for _, direct := range [][]byte{nil, make([]byte, size), make([]byte, size+1)} {
				r := reader(suite, iotest.DataErrReader(bytes.NewReader(pipe.Bytes())))
				if direct == nil {
					r.Source = bytes.NewReader(pipe.Bytes())
				}
				var got []byte
				record, err := r.Next(direct)
				for ; err == nil; record, err = r.Next(direct) {
					got = append(got, record.Payload...)
				}
				if r.Release(); err != io.EOF || !bytes.Equal(got, data) || r.Consumed-1 != w.Produced || r.buf != nil {
					t.Errorf("suite %#x, records of %d, buffer of %d: read %d bytes, then %v", suite.ID, size, len(direct), len(got), err)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	good := []byte("data\x17")
	two := sealed(good, good)
	first, second := two[:len(two)/2], two[len(two)/2:]
	for name, test := range map[string]struct {
		input []byte
		taken int
		want  error
	}{
		"padding":             {sealed([]byte("data\x17\x00\x00")), 1, io.EOF},
		"only padding":        {sealed([]byte{0, 0}), 0, alert.UnexpectedMessage},
		"too long":            {sealed(bytes.Repeat([]byte{23}, MaxPlaintext+2)), 0, alert.RecordOverflow},
		"padded too long":     {sealed(append([]byte{23}, make([]byte, MaxPlaintext+1)...)), 0, alert.RecordOverflow},
		"header too long":     {plain(ApplicationData, maxCiphertext+1)[:HeaderSize], 0, alert.RecordOverflow},
		"plain too long":      {plain(Alert, MaxPlaintext+1), 0, alert.RecordOverflow},
		"shorter than a tag":  {plain(ApplicationData, tagSize-1), 0, alert.BadRecordMAC},
		"replayed":            {slices.Concat(first, first), 1, alert.BadRecordMAC},
		"reordered":           {slices.Concat(second, first), 0, alert.BadRecordMAC},
		"cut off":             {two[:len(two)-1], 1, io.ErrUnexpectedEOF},
		"protected dummy":     {sealed([]byte{1, 20}), 0, alert.UnexpectedMessage},
		"plain handshake":     {plain(Handshake, 4), 0, alert.UnexpectedMessage},
		"plain alert, early":  {plain(Alert, 2), 1, io.EOF},
		"plain alert, forged": {slices.Concat(first, plain(Alert, 2)), 1, alert.UnexpectedMessage},
	} {
		if taken, err := drain(reader(aes128, bytes.NewReader(test.input))); taken != test.taken || !errors.Is(err, test.want) {
			t.Errorf("%s: %d records and %v, want %d and %v", name, taken, err, test.taken, test.want)
		}
	}
	for bit := range 8 * len(first) {
		damaged := bytes.Clone(first)
		damaged[bit/8] ^= 1 << (bit % 8)
		if record, err := reader(aes128, bytes.NewReader(damaged)).Next(nil); err == nil && record.Type == ApplicationData {
			t.Errorf("a record opens with bit %d changed", bit)
		}
	}
}

func drain(r *Reader) (taken int, err error) {
	for ; ; taken++ {
		if _, err := r.Next(nil); err != nil {
			return taken, err
		}
	}
}

func TestSkipEarlyData(t *testing.T) {
	early, good := plain(ApplicationData, MaxPlaintext), sealed([]byte("data\x16"))
	for name, test := range map[string]struct {
		input     []byte
		protected bool
		taken     int
		want      error
	}{
		"before Finished": {slices.Concat(early, early, good), true, 1, io.EOF},
		"after Finished":  {slices.Concat(good, early), true, 1, alert.BadRecordMAC},
		"too much":        {bytes.Repeat(early, 4), true, 0, alert.UnexpectedMessage},
		"endlessly empty": {bytes.Repeat(plain(ApplicationData, 0), maxSkipped), true, 0, alert.UnexpectedMessage},
		"before a hello":  {slices.Concat(early, plain(Handshake, 4)), false, 1, io.EOF},
		"after a hello":   {slices.Concat(plain(Handshake, 4), early), false, 1, alert.UnexpectedMessage},
	} {
		r := reader(aes128, bytes.NewReader(test.input))
		if r.SkipEarlyData(); !test.protected {
			r.keys = keys{}
		}
		if taken, err := drain(r); taken != test.taken || !errors.Is(err, test.want) {
			t.Errorf("%s: %d records and %v, want %d and %v", name, taken, err, test.taken, test.want)
		}
	}
}

func TestReadGoesOnAfterATimeout(t *testing.T) {
	r := reader(aes128, iotest.TimeoutReader(iotest.OneByteReader(bytes.NewReader(sealed([]byte("data\x17"))))))
	if _, err := r.Next(nil); err != iotest.ErrTimeout {
		t.Fatal(err)
	}
	if record, err := r.Next(nil); err != nil || string(record.Payload) != "data" {
		t.Errorf("read %q, %v", record.Payload, err)
	}
}

func TestKeyWearsOutBeforeItsLimit(t *testing.T) {
	for _, suite := range keysched.Suites(false) {
		w := Writer{Sink: io.Discard}
		w.SetSecret(suite, secret)
		if w.sequence = suite.RecordLimit - Batch - 1; w.Worn() {
			t.Fatalf("suite %#x is worn too soon", suite.ID)
		}
		w.Add(ApplicationData, []byte{0}, 1)
		if !w.Worn() {
			t.Errorf("suite %#x could pass its limit within a batch", suite.ID)
		}
		if w.Update(); w.Worn() || w.sequence != 0 || w.secret == secret {
			t.Errorf("suite %#x has no fresh key after an update", suite.ID)
		}
	}
}

// A peer that has proved nothing must not get much more memory than it has sent.
func TestStalledHelloHoldsLittle(t *testing.T) {
	r := Reader{Source: bytes.NewReader(plain(Handshake, MaxPlaintext)[:smallSize+1])}
	if _, err := r.Next(nil); err != io.ErrUnexpectedEOF || cap(r.buf) > HeaderSize+maxCiphertext {
		t.Errorf("%d bytes are held after %v", cap(r.buf), err)
	}
}

// FuzzReader checks that what a reader makes of a stream does not depend on how it arrives.
func FuzzReader(f *testing.F) {
	f.Add(sealed([]byte("data\x17\x00"), []byte("\x01\x00\x15")), true, false)
	f.Add(slices.Concat(plain(Handshake, 9), plain(ChangeCipherSpec, 1), plain(ApplicationData, 20)), false, true)
	f.Fuzz(func(t *testing.T, input []byte, protected, skip bool) {
		read := func(source io.Reader, direct []byte) (log []byte) {
			r := &Reader{Source: source}
			if protected {
				r = reader(aes128, source)
			}
			if skip {
				r.SkipEarlyData()
			}
			for {
				record, err := r.Next(direct)
				if err != nil {
					return append(log, err.Error()...)
				}
				if len(record.Payload) > MaxPlaintext {
					t.Fatalf("a record has %d bytes", len(record.Payload))
				}
				log = append(append(log, byte(record.Type)), record.Payload...)
			}
		}
		whole := read(bytes.NewReader(input), nil)
		if trickled := read(iotest.OneByteReader(bytes.NewReader(input)), make([]byte, 8)); !bytes.Equal(whole, trickled) {
			t.Errorf("read %q at once, and %q byte by byte", whole, trickled)
		}
	})
}
