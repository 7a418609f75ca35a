package probe

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/starttls"
)

// The messages that only the versions before TLS 1.3 have (RFC 5246, Section 7.4).
const (
	typeServerKeyExchange wire.Type = 12
	typeServerHelloDone   wire.Type = 14
)

const versionSSL3 = 0x0300

// maxFlight bounds what is read of a server's first flight.
const maxFlight = 2 * wire.MaxCertificateMessage

// readFlight reads as much of a server's answer as is not encrypted. Unlike a
// client, it wants to know what the server chose even if the server is at fault.
func readFlight(conn io.Reader, clientRandom []byte) (a answer) {
	a.signed = slices.Clone(clientRandom)
	in := bufio.NewReader(io.LimitReader(conn, maxFlight))
	if start, _ := in.Peek(2); len(start) > 0 && !beginsARecord(start) {
		greeting, _ := in.Peek(in.Buffered())
		return answer{fate: dropped, err: starttls.ForeignError{Greeting: greeting}}
	}
	f := flight{records: record.Reader{Source: in}}
	m, err := f.next()
	if err == nil {
		err = a.readServerHello(m)
	}
	if err != nil {
		return failure(err)
	}
	for a.fate = accepted; a.version < tls.VersionTLS13 && a.err == nil && m.Type() != typeServerHelloDone; {
		if m, a.err = f.next(); a.err == nil {
			a.err = a.readOlder(m)
		}
	}
	return a
}

func beginsARecord(start []byte) bool {
	t := record.Type(start[0])
	return (t == record.Handshake || t == record.Alert) && (len(start) == 1 || start[1] == versionSSL3>>8)
}

type flight struct {
	records record.Reader
	pending []byte
}

func (f *flight) next() (wire.Message, error) {
	for {
		if len(f.pending) >= wire.HeaderSize {
			size, err := wire.Size(f.pending)
			if err != nil {
				return nil, err
			}
			if size <= len(f.pending) {
				m := f.pending[:size]
				f.pending = f.pending[size:]
				return m, nil
			}
		}
		const warning = 1 // as of a name that the server does not know, after which it goes on
		switch r, err := f.records.Next(nil); {
		case err != nil:
			return nil, err
		case r.Type == record.Handshake:
			f.pending = append(f.pending, r.Payload...)
		case r.Type != record.Alert || len(r.Payload) != 2:
			return nil, fmt.Errorf("the server sent an unexpected record of type %d", r.Type)
		case r.Payload[0] != warning:
			return nil, peerAlert(r.Payload[1])
		}
	}
}

var errMalformed = errors.New("the server's answer is malformed")

func (a *answer) readServerHello(m wire.Message) error {
	var random []byte
	var sessionID, list cryptobyte.String
	s := cryptobyte.String(m.Body())
	if m.Type() != wire.TypeServerHello || !s.ReadUint16(&a.version) || !s.ReadBytes(&random, 32) ||
		!s.ReadUint8LengthPrefixed(&sessionID) || !s.ReadUint16(&a.suite) || !s.Skip(1) {
		return errMalformed
	}
	s.ReadUint16LengthPrefixed(&list) // which may be missing
	version, share := cryptobyte.String(wire.Extensions(list).Find(wire.ExtVersions)), cryptobyte.String(wire.Extensions(list).Find(wire.ExtKeyShare))
	version.ReadUint16(&a.version)
	switch {
	case a.version < versionSSL3 || a.version > tls.VersionTLS13:
		return fmt.Errorf("the server chose the unknown version 0x%04X", a.version)
	case a.version < tls.VersionTLS13:
		a.signed = append(a.signed, random...)
		return nil
	}
	a.retried = bytes.Equal(random, wire.RetryRandom[:])
	if !share.ReadUint16((*uint16)(&a.group)) && !a.retried { // a retry may be for a cookie alone
		return errMalformed
	}
	return nil
}

// readOlder reads a message between ServerHello and ServerHelloDone.
func (a *answer) readOlder(m wire.Message) error {
	s := cryptobyte.String(m.Body())
	var list, item cryptobyte.String
	ok := true
	switch m.Type() {
	case wire.TypeCertificateRequest:
		a.asksForCertificate = true
	case wire.TypeCertificate:
		for ok = s.ReadUint24LengthPrefixed(&list); ok && !list.Empty(); {
			if ok = len(a.chain) < wire.MaxCertificates && list.ReadUint24LengthPrefixed(&item); ok {
				a.chain = append(a.chain, item)
			}
		}
	case typeServerKeyExchange:
		if slices.Contains(suitesDHE, a.suite) { // a modulus, a generator and a key
			var p, g, key cryptobyte.String
			ok = s.ReadUint16LengthPrefixed(&p) && s.ReadUint16LengthPrefixed(&g) && s.ReadUint16LengthPrefixed(&key)
		} else { // a named curve and a point (RFC 8422, Section 5.4)
			ok = s.Skip(1) && s.ReadUint16((*uint16)(&a.group)) && s.ReadUint8LengthPrefixed(&item)
		}
		a.signed = append(a.signed, m.Body()[:len(m.Body())-len(s)]...)
		ok = ok && (a.version < tls.VersionTLS12 || s.ReadUint16((*uint16)(&a.scheme)))
		s.ReadUint16LengthPrefixed((*cryptobyte.String)(&a.signature))
	}
	if !ok {
		return errMalformed
	}
	return nil
}
