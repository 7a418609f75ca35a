package falcon

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/asm/keccak"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/modq"
)

var errMismatch = errors.New("falcon: signature does not match the message and key")

// verify is Verify (Algorithm 16). It checks that (c − s2·h, s2) is short, where
// c is the hashed message.
func (k *PublicKey) verify(message, signature []byte) error {
	n := k.scheme.n()
	var s2 [maxDegree]int16
	nonce, err := k.scheme.parseSignature(s2[:n], signature)
	if err != nil {
		return err
	}
	var c, buf [maxDegree]uint16
	hashToPointVarTime(c[:n], nonce, message)
	product := modq.From(buf[:n], s2[:n]).NTT()
	product.Mul(k.h)
	if modq.SquaredDistance(c[:n], product.Inverse())+squaredNorm(s2[:n]) > k.scheme.normBound {
		return errMismatch
	}
	return nil
}

// parseSignature reads the header, nonce and compressed s2 of Section 3.11.3.
func (p *params) parseSignature(s2 []int16, signature []byte) (nonce []byte, err error) {
	if least := 1 + nonceSize + p.n()*9/8; len(signature) < least || len(signature) > p.maxSize {
		return nil, fmt.Errorf("falcon: signature is %d bytes, want %d to %d", len(signature), least, p.maxSize)
	}
	if want := byte(signatureHeader + p.logn); signature[0] != want {
		return nil, fmt.Errorf("falcon: signature starts with the byte %#02x, want %#02x", signature[0], want)
	}
	padding, err := decompressVarTime(s2, signature[1+nonceSize:])
	if err != nil {
		return nil, err
	}
	if len(padding) > 0 && (len(signature) != p.paddedSize || slices.Max(padding) != 0) {
		return nil, fmt.Errorf("falcon: signature has trailing bytes that are not zeros up to %d bytes", p.paddedSize)
	}
	return signature[1 : 1+nonceSize], nil
}

// hashToPointVarTime is HashToPoint (Algorithm 3). It fills c from
// SHAKE256(nonce ‖ message). Its timing shows which words of the hash were
// dropped, and has nothing to do with the key.
func hashToPointVarTime(c modq.Poly, nonce, message []byte) {
	shake := keccak.NewSHAKE256()
	shake.Write(nonce)
	shake.Write(message)
	var block [136]byte // SHAKE256's rate
	for i := 0; i < len(c); {
		shake.Read(block[:])
		for j := 0; j < len(block)-1 && i < len(c); j += 2 {
			word := uint32(binary.BigEndian.Uint16(block[j:]))
			c[i] = uint16(word % modq.Q)
			i += int((word - 5*modq.Q) >> 31) // kept only if below 5q
		}
	}
}

func squaredNorm[T int8 | int16](poly []T) (sum int64) {
	for _, c := range poly {
		sum += int64(c) * int64(c)
	}
	return sum
}
