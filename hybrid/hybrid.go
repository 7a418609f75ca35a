// Package hybrid is the plug-in point for TLS key exchange.
//
// A [Group] is a code point, a name and a [KEM]. The packages under kex hold
// ready ones. To make a hybrid of your own, pair your KEM with a curve:
//
//	group := hybrid.Group{
//		ID:    0xFE80, // private use
//		Name:  "x25519_mykem",
//		KEM:   hybrid.Combine(classical.X25519().KEM, myKEM),
//		Class: hybrid.PostQuantum,
//	}
//
// and name it in tlsext.WithGroups.
package hybrid

import (
	"crypto/tls"
	"fmt"
)

// A KEM is a key encapsulation mechanism with keys and ciphertexts of fixed
// size. In TLS the client generates a key and the server encapsulates to it.
// Its methods must be safe for concurrent use.
type KEM interface {
	// PublicKeySize is the length in bytes of the client's key share.
	PublicKeySize() int

	// CiphertextSize is the length in bytes of the server's key share.
	CiphertextSize() int

	// GenerateKey returns a fresh private key.
	GenerateKey() (PrivateKey, error)

	// Encapsulate returns a fresh secret and the ciphertext that carries it to
	// the owner of publicKey. The key comes from the network: Encapsulate must
	// validate it, and must neither change nor keep it.
	Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error)
}

// A RefusalExplainer is a [KEM] whose key share a server may refuse for a reason
// that no alert can tell, such as a key that both must have beforehand.
type RefusalExplainer interface {
	// ExplainRefusal returns the likely reason, for the client's error.
	ExplainRefusal() string
}

// A PrivateKey is one ephemeral key of a [KEM]. TLS decapsulates with it at most once,
// and then calls its method Erase() if it has one.
type PrivateKey interface {
	// PublicKey returns the encoded public key, which the caller must not change.
	PublicKey() []byte

	// Decapsulate returns the secret that ciphertext carries.
	Decapsulate(ciphertext []byte) (sharedKey []byte, err error)
}

// A Group is a [KEM] as TLS names and ranks it.
type Group struct {
	ID    tls.CurveID // the code point; 0xFE00 to 0xFEFF are for private use
	Name  string      // the name in reports and on the command line
	KEM   KEM
	Class Class
}

// String returns the group's name.
func (g Group) String() string { return g.Name }

// A Class says what a [Group] is believed to resist. Policies and reports rely on it.
type Class uint8

const (
	// Classical groups fall to a quantum computer.
	Classical Class = iota

	// PostQuantum groups have a part that is believed to resist one.
	PostQuantum

	// Broken groups have a part that was meant to, and has been broken. They
	// are as strong as their classical part alone.
	Broken
)

// String returns "classical", "post-quantum" or "broken".
func (c Class) String() string {
	switch c {
	case Classical:
		return "classical"
	case PostQuantum:
		return "post-quantum"
	case Broken:
		return "broken"
	}
	return fmt.Sprintf("Class(%d)", uint8(c))
}
