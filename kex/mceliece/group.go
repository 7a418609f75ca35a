package mceliece

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
)

// GroupName is the name of the group that [ClientGroup] and [ServerGroup] return.
const GroupName = "x25519mlkem768_mceliece348864"

// ClientGroup returns the group for a client of the server that has this key.
func ClientGroup(server *PublicKey) hybrid.Group { return newGroup(&static{public: server}) }

// ServerGroup returns the group for a server, which also accepts clients that still have
// one of its older keys. A client may use the result too, as it would ClientGroup(key.Public()).
func ServerGroup(key *PrivateKey, older ...*PrivateKey) hybrid.Group {
	return newGroup(&static{key.public, append([]*PrivateKey{key}, older...)})
}

func newGroup(s *static) hybrid.Group {
	kem := &joined{hybrid.Combine(s, x25519kyber.X25519MLKEM768().KEM), s.public.fingerprint}
	return hybrid.Group{ID: 0xFED5, Name: GroupName, KEM: kem, Class: hybrid.PostQuantum}
}

// joined is the group's KEM, and a [hybrid.RefusalExplainer].
type joined struct {
	hybrid.KEM
	fingerprint [sha256.Size]byte
}

func (j *joined) ExplainRefusal() string {
	return fmt.Sprintf("the server probably does not have the McEliece key %x", j.fingerprint)
}

// static is a [hybrid.KEM] that runs backwards. The client's "public key" is a fingerprint
// and a ciphertext, the server "encapsulates" by opening that, and it has nothing to send.
type static struct {
	public  *PublicKey
	private []*PrivateKey // a server's
}

func (*static) PublicKeySize() int  { return sha256.Size + ciphertextSize }
func (*static) CiphertextSize() int { return 0 }

func (s *static) GenerateKey() (hybrid.PrivateKey, error) {
	secret, ciphertext := s.public.Encapsulate()
	return &offer{slices.Concat(s.public.fingerprint[:], ciphertext), secret}, nil
}

func (s *static) Encapsulate(share []byte) (sharedKey, nothing []byte, err error) {
	if s.private == nil {
		return nil, nil, errors.New("mceliece: the server was given ClientGroup, and needs ServerGroup")
	}
	fingerprint, ciphertext := [sha256.Size]byte(share), share[sha256.Size:] // Combine has checked the length
	for _, key := range s.private {
		if key.public.fingerprint == fingerprint {
			sharedKey, err = key.Decapsulate(ciphertext)
			return sharedKey, nil, err
		}
	}
	return nil, nil, fmt.Errorf("mceliece: the client has the wrong key: its fingerprint is %x, and ours is %x", fingerprint, s.public.fingerprint)
}

// An offer is what a client has sent, and the secret in it.
type offer struct{ share, secret []byte }

func (o *offer) PublicKey() []byte                  { return o.share }
func (o *offer) Decapsulate([]byte) ([]byte, error) { return o.secret, nil }

// Format keeps the secret out of logs.
func (o *offer) Format(f fmt.State, _ rune) { fmt.Fprint(f, "McEliece secret") }
