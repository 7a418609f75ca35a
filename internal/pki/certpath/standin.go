package certpath

import (
	"crypto/fips140"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"math/big"
	"strings"
	"sync"
)

// crypto/x509 builds paths and enforces every constraint for us, but only
// across signatures that it can check. So it is given copies of certificates in
// which a key that it does not know is a stand-in's key, and such a signature,
// with the bytes that it covers, is that stand-in's one signature. The real
// signatures are checked by us, from the Raw bytes, which the copies keep.
type standIn struct {
	key       *rsa.PublicKey // may be empty until signature has been called
	signature func() []byte
}

var standInMessage = []byte("stand-in") // DER would begin with 0x30

// Roots carry sound into the caller's pool, where crypto/tls may meet it without
// our check. Hence nobody may be able to sign with it: it is random, its private
// half is dropped at once, and its message is not a TBSCertificate.
//
// It is RSA-2048 with the exponent 3, the quickest sound check that crypto/x509
// has. That package compares the whole padded digest, so the small exponent
// does not help a forger.
var (
	soundKey = new(rsa.PublicKey)
	sound    = standIn{soundKey, sync.OnceValue(drawSoundKey)}
)

// token takes a quarter of that time to check, and proves nothing. It must stay in the pools that
// only this package sees, which are a ledger's twin and the intermediates that go with it. Its modulus
// is the smallest size that crypto/rsa takes, and is chosen to fit the signature.
var token = func() standIn {
	if fips140.Enabled() {
		return sound
	}
	const size = 128
	m := paddedMessage(size)
	s := new(big.Int).Lsh(big.NewInt(5), 339) // its cube is just below 2¹⁰²⁴
	s.SetBit(s, 0, 1-m.Bit(0))                // which makes the modulus odd
	n, signature := new(big.Int).Exp(s, big.NewInt(3), nil), s.FillBytes(make([]byte, size))
	return standIn{&rsa.PublicKey{N: n.Sub(n, m), E: 3}, func() []byte { return signature }}
}()

// paddedMessage is EMSA-PKCS1-v1_5 for SHA-256 (RFC 8017, Section 9.2).
func paddedMessage(size int) *big.Int {
	digest := sha256.Sum256(standInMessage)
	info := "\x00\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20" + string(digest[:])
	return new(big.Int).SetBytes([]byte("\x00\x01" + strings.Repeat("\xff", size-2-len(info)) + info))
}

// The sound modulus has three primes, which are found in a third of the time of two.
// At this size the best attack is still the number field sieve, which gains nothing by that.
var standInFactorBits = []int{683, 683, 682}

// drawSoundKey fills in soundKey, and returns its one signature.
func drawSoundKey() []byte {
	e := big.NewInt(3)
	if fips140.Enforced() { // crypto/rsa then refuses anything smaller
		e.SetInt64(65537)
	}
	n, order := big.NewInt(1), big.NewInt(1)
	for _, bits := range standInFactorBits {
		p := randomFactor(bits, e)
		n.Mul(n, p)
		order.Mul(order, p.SetBit(p, 0, 0))
	}
	soundKey.N, soundKey.E = n, int(e.Int64())
	m := paddedMessage(soundKey.Size())
	return m.Exp(m, new(big.Int).ModInverse(e, order), n).FillBytes(make([]byte, soundKey.Size()))
}

// randomFactor returns a prime for an RSA key with the prime exponent e.
// rsa.GenerateKey has no choice of exponent, and rand.Prime takes several times
// as long. The candidates are independent, so a refused one gives nothing away.
func randomFactor(bits int, e *big.Int) *big.Int {
	smallPrimes := big.NewInt(1) // their product
	var composite [1 << 11]bool
	for i := 2; i < len(composite); i++ {
		if !composite[i] {
			smallPrimes.Mul(smallPrimes, big.NewInt(int64(i)))
			for j := i * i; j < len(composite); j += i {
				composite[j] = true
			}
		}
	}
	b := make([]byte, (bits+7)/8)
	for p, t := new(big.Int), new(big.Int); ; {
		rand.Read(b)
		b[0] |= 0xE0 // so that the product has all its bits
		p.SetBytes(b).Rsh(p, uint(8*len(b)-bits)).SetBit(p, 0, 1)
		if t.Mod(p, e).Int64() > 1 && t.GCD(nil, nil, p, smallPrimes).BitLen() == 1 && p.ProbablyPrime(0) {
			return p
		}
	}
}

// asKey returns a copy of cert with the stand-in's key.
func (s standIn) asKey(cert *x509.Certificate) *x509.Certificate {
	s.signature()
	c := *cert
	c.PublicKeyAlgorithm, c.PublicKey = x509.RSA, s.key
	return &c
}

// asSignature returns a copy of cert with the stand-in's signature.
func (s standIn) asSignature(cert *x509.Certificate) *x509.Certificate {
	c := *cert
	c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature = x509.SHA256WithRSA, standInMessage, s.signature()
	return &c
}

func hasStandInKey(cert *x509.Certificate) bool {
	return cert.PublicKey == sound.key || cert.PublicKey == token.key
}
