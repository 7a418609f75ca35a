// Package ed448 is Ed448 (RFC 8032) for TLS 1.3 and X.509, on circl's
// implementation and with circl's key types. It is not post-quantum.
package ed448

import (
	"crypto"
	"encoding/asn1"
	"fmt"

	circl "github.com/cloudflare/circl/sign/ed448"

	"github.com/hybridtls/hybridtls/sig"
)

// Ed448 returns the scheme ed448.
func Ed448() sig.X509Scheme { return ed448 }

var ed448 = &scheme{sig.FromCircl(circl.Scheme(), sig.Identity{
	Name:      "ed448",
	CodePoint: 0x0808,
	OID:       asn1.ObjectIdentifier{1, 3, 101, 113},
})}

// scheme stores a private key as RFC 8410, Section 7 does: the seed in an OCTET STRING.
type scheme struct{ sig.X509Scheme }

func (*scheme) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	k, ok := key.(circl.PrivateKey)
	if !ok || len(k) != circl.PrivateKeySize {
		return nil, fmt.Errorf("ed448: this %T is not an Ed448 private key", key)
	}
	return asn1.Marshal(k.Seed())
}

func (*scheme) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	var seed []byte
	if rest, err := asn1.Unmarshal(b, &seed); err != nil || len(rest) > 0 || len(seed) != circl.SeedSize {
		return nil, fmt.Errorf("ed448: private key of %d bytes is not an OCTET STRING of %d", len(b), circl.SeedSize)
	}
	return circl.NewKeyFromSeed(seed), nil
}
