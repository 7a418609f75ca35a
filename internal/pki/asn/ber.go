package asn

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/crypto/cryptobyte/asn1"
)

// Limits on a container. The elements are enough for a list of 100,000 entries.
const (
	maxBERDepth    = 32
	maxBERElements = 1 << 20
)

const constructed = 0x20

// ErrMalformedBER is the error for input that is not BER.
var ErrMalformedBER = errors.New("pki: the ASN.1 is malformed or cut off")

// ToDER rewrites the one element of data with the shortest definite lengths, and
// joins strings that come in pieces. Java, Windows and NSS write their containers
// in BER, which allows both. What is DER already does not change.
func ToDER(data []byte) (Element, error) {
	c := berConverter{out: make([]byte, 0, len(data))}
	rest, err := c.element(data, 0, false)
	if err == nil && slices.ContainsFunc(rest, func(b byte) bool { return b != 0 && b != '\r' && b != '\n' }) {
		err = ErrMalformedBER
	}
	return c.out, err
}

type berConverter struct {
	out      []byte
	elements int
}

// element converts the first element of in. Of a piece of a string, it keeps only the content.
func (c *berConverter) element(in []byte, depth int, piece bool) (rest []byte, err error) {
	if c.elements++; c.elements > maxBERElements || depth > maxBERDepth {
		return nil, fmt.Errorf("pki: the ASN.1 is over the limit of %d elements or %d levels", maxBERElements, maxBERDepth)
	}
	tag, length, in, ok := BerHeader(in)
	if !ok || piece && asn1.Tag(tag&^constructed) != asn1.OCTET_STRING {
		return nil, ErrMalformedBER
	}
	start, inPieces := len(c.out), asn1.Tag(tag) == asn1.OCTET_STRING.Constructed()
	switch {
	case tag&constructed == 0:
		c.out, rest = append(c.out, in[:length]...), in[length:]
	case length == indefinite:
		for err == nil && (len(in) < 2 || in[0] != 0 || in[1] != 0) {
			in, err = c.element(in, depth+1, inPieces)
		}
		rest = in[min(2, len(in)):]
	default:
		for in, rest = in[:length], in[length:]; err == nil && len(in) > 0; {
			in, err = c.element(in, depth+1, inPieces)
		}
	}
	if err != nil || piece {
		return rest, err
	}
	if inPieces {
		tag &^= constructed
	}
	c.out = slices.Insert(c.out, start, derHeader(tag, len(c.out)-start)...)
	return rest, nil
}

const indefinite = -1

// BerHeader follows X.690, Section 8.1. A definite length is never more than what is left.
func BerHeader(in []byte) (tag byte, length int, rest []byte, ok bool) {
	if len(in) < 2 || in[0] == 0 || in[0]&0x1f == 0x1f {
		return 0, 0, nil, false
	}
	tag, size, rest := in[0], uint64(in[1]), in[2:]
	if size == 0x80 {
		return tag, indefinite, rest, tag&constructed != 0
	}
	if size > 0x80 {
		n := int(size - 0x80)
		if n > min(8, len(rest)) {
			return 0, 0, nil, false
		}
		size = 0
		for _, b := range rest[:n] {
			size = size<<8 | uint64(b)
		}
		rest = rest[n:]
	}
	return tag, int(size), rest, size <= uint64(len(rest))
}

func derHeader(tag byte, length int) []byte {
	if length < 0x80 {
		return []byte{tag, byte(length)}
	}
	n := (bits.Len(uint(length)) + 7) / 8
	header := []byte{tag, 0x80 | byte(n)}
	for n--; n >= 0; n-- {
		header = append(header, byte(length>>(8*n)))
	}
	return header
}
