package starttls

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// askPostgres sends an SSLRequest, which is its own length and a fixed code
// (PostgreSQL's manual, "SSL Session Encryption").
func askPostgres(d *dialogue) error {
	if err := d.say(sslRequest); err != nil {
		return err
	}
	if _, err := d.R.Peek(1); err != nil {
		return err
	}
	switch answer := d.unread(); {
	case answer[0] == 'S' && !bytes.HasPrefix(answer, []byte("SSH-")):
		_, err := d.R.Discard(1)
		return err
	case string(answer) == "N":
		return ErrNotOffered
	case answer[0] == 'E': // whose text the manual says not to show
		return ErrTurnedAway
	default:
		return ForeignError{answer}
	}
}

// askMySQL reads Protocol::HandshakeV10 and answers with Protocol::SSLRequest
// (MySQL's manual, "Connection Phase").
func askMySQL(d *dialogue) error {
	header, err := readN(d.R, 4)
	if err != nil {
		return err
	}
	packet, err := readN(d.R, int(binary.LittleEndian.Uint32(header))) // its number, in the last byte, is 0
	if err != nil {
		return err
	}
	if len(packet) > 3 && packet[0] == 0xff { // and a code, before the text
		return saying(ErrTurnedAway, string(packet[3:]))
	}
	const beforeCapabilities = 4 + 8 + 1 // the connection's number, a challenge and a filler
	_, afterVersion, _ := bytes.Cut(packet, []byte{0})
	if len(afterVersion) < beforeCapabilities+2 {
		return ForeignError{append(header, packet...)}
	}
	if binary.LittleEndian.Uint16(afterVersion[beforeCapabilities:])&mysqlSSL == 0 {
		return ErrNotOffered
	}
	return d.say(string(mysqlPacket(1, mysqlRequest())))
}

const mysqlSSL = 0x800

// mysqlRequest is also the start of Protocol::HandshakeResponse41.
func mysqlRequest() []byte {
	const longPassword, protocol41, secureConnection, pluginAuth = 0x1, 0x200, 0x8000, 0x80000
	const largestPacket, utf8mb4 = 1 << 24, 45
	request := [32]byte{8: utf8mb4}
	binary.LittleEndian.PutUint32(request[0:], longPassword|protocol41|mysqlSSL|secureConnection|pluginAuth)
	binary.LittleEndian.PutUint32(request[4:], largestPacket)
	return request[:]
}

func mysqlPacket(number byte, payload []byte) []byte {
	return append([]byte{byte(len(payload)), 0, 0, number}, payload...)
}

// leaveMySQL gives a name that no account has, and no password. A login that is
// denied does not count towards max_connect_errors, as one that is broken off does.
func leaveMySQL(conn io.ReadWriter) error {
	next := mysqlPacket(2, append(mysqlRequest(), "hybridtls-probe\x00\x00mysql_native_password\x00"...))
	const ok, refusal, mostRounds = 0x00, 0xff, 3
	for range mostRounds {
		conn.Write(next) // if this fails, what the server has said tells more
		var header [4]byte
		if _, err := io.ReadFull(conn, header[:]); err != nil {
			return err
		}
		answer, err := io.ReadAll(io.LimitReader(conn, int64(binary.LittleEndian.Uint16(header[:]))))
		if err != nil || len(answer) == 0 || answer[0] == ok || answer[0] == refusal {
			return err
		}
		next = mysqlPacket(header[3]+1, nil) // for the other method that it has asked for
	}
	return nil
}

// askLDAP sends the extended operation of RFC 4511, Section 4.14, as message 1.
func askLDAP(d *dialogue) error {
	if err := d.say("\x30\x1d\x02\x01\x01\x77\x18\x80\x16" + "1.3.6.1.4.1.1466.20037"); err != nil {
		return err
	}
	const sequence, integer, extendedResponse, enumerated = 0x30, 0x02, 0x78, 0x0a
	if start, err := d.R.Peek(1); err != nil {
		return err
	} else if start[0] != sequence {
		return ForeignError{d.unread()}
	}
	message, err := readBER(d.R, sequence)
	if err != nil {
		return err
	}
	fields := bytes.NewReader(message)
	id, idErr := readBER(fields, integer)
	response, responseErr := readBER(fields, extendedResponse)
	code, codeErr := readBER(bytes.NewReader(response), enumerated)
	const busy = 51
	switch {
	case errors.Join(idErr, responseErr, codeErr) != nil || len(code) == 0:
		return ForeignError{message}
	case string(id) != "\x01" || code[0] == busy: // message 0 is a notice of disconnection
		return fmt.Errorf("%w, with result %d", ErrTurnedAway, code[0])
	case string(code) != "\x00":
		return fmt.Errorf("%w, and gives result %d", ErrNotOffered, code[0])
	}
	return nil
}

// readBER returns the content of the next element. encoding/asn1 would refuse
// Active Directory, which writes every length in four bytes.
func readBER(r io.Reader, tag byte) ([]byte, error) {
	header, err := readN(r, 2)
	if err != nil {
		return nil, err
	}
	length := int(header[1])
	if header[0] != tag || length == 0x80 || length > 0x84 {
		return nil, errors.New("the server's answer is not LDAP's")
	}
	if length > 0x80 {
		digits, err := readN(r, length-0x80)
		if err != nil {
			return nil, err
		}
		length = 0
		for _, digit := range digits {
			length = min(length<<8|int(digit), MaxBytes+1)
		}
	}
	return readN(r, length)
}

func readN(r io.Reader, n int) ([]byte, error) {
	if n < 0 || n > MaxBytes {
		return nil, ErrTooLong
	}
	data := make([]byte, n)
	_, err := io.ReadFull(r, data)
	return data, err
}
