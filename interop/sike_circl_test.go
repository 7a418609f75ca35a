//lint:file-ignore SA1019 circl deprecates its SIKE because it is broken, as ours is.

package interop

import (
	"crypto/rand"
	"slices"
	"testing"

	"github.com/cloudflare/circl/dh/sidh"

	"github.com/hybridtls/hybridtls/kex/sike"
)

func TestSIKEWithCircl(t *testing.T) {
	for id, scheme := range map[uint8]*sike.Scheme{sidh.Fp434: sike.P434(), sidh.Fp503: sike.P503(), sidh.Fp751: sike.P751()} {
		t.Run(scheme.String(), func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			var kem sidh.KEM
			kem.Allocate(id, rand.Reader)
			private, public := sidh.NewPrivateKey(id, sidh.KeyVariantSike), sidh.NewPublicKey(id, sidh.KeyVariantSike)

			// circl leaves the public key out of its private keys.
			agreeOnSIKE(t, scheme, sikePeer{
				generate: func() ([]byte, []byte) {
					check(private.Generate(rand.Reader))
					private.GeneratePublicKey(public)
					head, tail := make([]byte, private.Size()), make([]byte, public.Size())
					private.Export(head)
					public.Export(tail)
					return tail, slices.Concat(head, tail)
				},
				encapsulate: func(encoded []byte) (secret, ciphertext []byte) {
					secret, ciphertext = make([]byte, kem.SharedSecretSize()), make([]byte, kem.CiphertextSize())
					check(public.Import(encoded))
					check(kem.Encapsulate(ciphertext, secret, public))
					return secret, ciphertext
				},
				decapsulate: func(encoded, ciphertext []byte) []byte {
					secret := make([]byte, kem.SharedSecretSize())
					check(private.Import(encoded[:private.Size()]))
					check(public.Import(encoded[private.Size():]))
					check(kem.Decapsulate(secret, private, public, ciphertext))
					return secret
				},
			})
		})
	}
}
