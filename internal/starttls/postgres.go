package starttls

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
)

// mediatePostgres is for a client that believes that it has no TLS, and a server that knows that it has.
//
// The client may ask for TLS or GSSAPI, which we decline. The server offers SCRAM with channel binding, and libpq
// takes that offer in the clear for an attack. So we leave it out, and the client says that it cannot bind.
// The formats are in PostgreSQL's manual, "Message Formats".
func mediatePostgres(client io.ReadWriter, server io.Reader) (fromClient, fromServer io.Reader) {
	return &lazy{open: func() (io.Reader, error) { return declineEncryption(client) }}, &lazy{open: func() (io.Reader, error) { return hideBinding(server) }}
}

// A lazy reader opens at its first Read.
type lazy struct {
	open func() (io.Reader, error)
	io.Reader
}

func (l *lazy) Read(p []byte) (n int, err error) {
	if l.Reader == nil {
		if l.Reader, err = l.open(); err != nil {
			return 0, err
		}
	}
	return l.Reader.Read(p)
}

// readUpTo leaves an early end of the stream for the next reader to meet.
func readUpTo(r io.Reader, size int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, int64(size)))
}

const sslRequest, gssRequest = "\x00\x00\x00\x08\x04\xd2\x16\x2f", "\x00\x00\x00\x08\x04\xd2\x16\x30"

func declineEncryption(client io.ReadWriter) (io.Reader, error) {
	for declined := 0; ; declined++ {
		start, err := readUpTo(client, len(sslRequest))
		if err != nil || declined == 2 || string(start) != sslRequest && string(start) != gssRequest {
			return io.MultiReader(bytes.NewReader(start), client), err
		}
		if _, err := client.Write([]byte{'N'}); err != nil {
			return nil, err
		}
	}
}

// hideBinding edits AuthenticationSASL, before which only NegotiateProtocolVersion may come.
func hideBinding(server io.Reader) (io.Reader, error) {
	const headerSize, sasl = 5, "\x00\x00\x00\x0a"
	var passed []byte
	for range 2 {
		header, err := readUpTo(server, headerSize)
		if err != nil {
			return nil, err
		}
		if len(header) < headerSize || header[0] != 'R' && header[0] != 'v' || binary.BigEndian.Uint32(header[1:]) > MaxBytes {
			passed = append(passed, header...)
			break
		}
		size := int(binary.BigEndian.Uint32(header[1:])) - 4
		body, err := readUpTo(server, size)
		if err != nil {
			return nil, err
		}
		if names, isSASL := bytes.CutPrefix(body, []byte(sasl)); isSASL && header[0] == 'R' && len(body) == size {
			binds := func(name []byte) bool { return bytes.HasSuffix(name, []byte("-PLUS\x00")) }
			body = append([]byte(sasl), bytes.Join(slices.DeleteFunc(bytes.SplitAfter(names, []byte{0}), binds), nil)...)
			binary.BigEndian.PutUint32(header[1:], uint32(len(body)+4))
		}
		if passed = slices.Concat(passed, header, body); header[0] == 'R' {
			break
		}
	}
	return io.MultiReader(bytes.NewReader(passed), server), nil
}
