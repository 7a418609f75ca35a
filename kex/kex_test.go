package kex_test

import (
	"bytes"
	"crypto/ecdh"
	"crypto/mlkem"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	circl "github.com/cloudflare/circl/kem"
	circlhybrid "github.com/cloudflare/circl/kem/hybrid"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/kex/classical"
)

// layouts has each group's code point, sizes of shares and secret, and the
// offset of its ML-KEM key (-1 if it has none), from the groups' specifications.
var layouts = map[string][5]int{
	"X25519MLKEM768":           {0x11EC, 1216, 1120, 64, 0},
	"SecP256r1MLKEM768":        {0x11EB, 1249, 1153, 64, 65},
	"SecP384r1MLKEM1024":       {0x11ED, 1665, 1665, 80, 97},
	"MLKEM1024X448":            {0x11EF, 1624, 1624, 88, 0},
	"MLKEM512X25519":           {0x11EA, 832, 800, 64, 0},
	"MLKEM512":                 {0x0200, 800, 768, 32, 0},
	"MLKEM768":                 {0x0201, 1184, 1088, 32, 0},
	"MLKEM1024":                {0x0202, 1568, 1568, 32, 0},
	"x25519_mlkem512":          {0x2FB6, 832, 800, 64, 0},
	"x448_mlkem768":            {0x2FB7, 1240, 1144, 88, 0},
	"p256_mlkem512":            {0x2F4B, 865, 833, 64, 65},
	"p384_mlkem768":            {0x2F4C, 1281, 1185, 80, 97},
	"p521_mlkem1024":           {0x2F4D, 1701, 1701, 98, 133},
	"X25519Kyber768Draft00":    {0x6399, 1216, 1120, 64, -1},
	"SecP256r1Kyber768Draft00": {0x639A, 1249, 1153, 64, -1},
	"X25519Kyber512Draft00":    {0xFE30, 832, 800, 64, -1},
	"x25519_kyber512":          {0x2F39, 832, 800, 64, -1},
	"x448_kyber768":            {0x2F90, 1240, 1144, 88, -1},
	"x25519":                   {0x001D, 32, 32, 32, -1},
	"x448":                     {0x001E, 56, 56, 56, -1},
	"P-256":                    {0x0017, 65, 65, 32, -1},
	"P-384":                    {0x0018, 97, 97, 48, -1},
	"P-521":                    {0x0019, 133, 133, 66, -1},
}

func TestGroups(t *testing.T) {
	if len(kex.All()) != len(layouts) {
		t.Errorf("%d groups and %d layouts", len(kex.All()), len(layouts))
	}
	for _, g := range kex.All() {
		t.Run(g.Name, func(t *testing.T) {
			key, layout := Must(g.KEM.GenerateKey()), layouts[g.Name]
			public := key.PublicKey()
			secret, ciphertext, err := g.KEM.Encapsulate(public)
			if err != nil || !bytes.Equal(secret, Must(key.Decapsulate(ciphertext))) {
				t.Fatalf("the secrets differ (%v)", err)
			}
			if got := [5]int{int(g.ID), len(public), len(ciphertext), len(secret), layout[4]}; got != layout ||
				len(public) != g.KEM.PublicKeySize() || len(ciphertext) != g.KEM.CiphertextSize() {
				t.Errorf("layout is %v, want %v", got, layout)
			}

			for _, position := range []int{0, len(ciphertext) / 2, len(ciphertext) - 2} {
				if other, err := key.Decapsulate(Flipped(ciphertext, 8*position+2)); err == nil && bytes.Equal(other, secret) {
					t.Errorf("byte %d of the ciphertext does not matter", position)
				}
				if sent, text, err := g.KEM.Encapsulate(Flipped(public, 8*position+2)); err == nil && bytes.Equal(sent, Must(key.Decapsulate(text))) {
					t.Errorf("byte %d of the key does not matter", position)
				}
			}
			for _, size := range []int{0, len(public) - 1, len(public) + 1} {
				if _, _, err := g.KEM.Encapsulate(make([]byte, size)); err == nil {
					t.Errorf("took a key of %d bytes", size)
				}
			}
			if _, err := key.Decapsulate(ciphertext[1:]); err == nil {
				t.Error("took a short ciphertext")
			}

			if offset := layout[4]; offset >= 0 { // FIPS 203, Section 7.2
				unreduced := slices.Clone(public)
				unreduced[offset], unreduced[offset+1] = 0xFF, 0xFF
				if _, _, err := g.KEM.Encapsulate(unreduced); err == nil {
					t.Error("took an ML-KEM key with a coefficient above q")
				}
			}
			if !strings.HasPrefix(g.Name, "MLKEM") || strings.Contains(g.Name, "X") {
				_, _, err := g.KEM.Encapsulate(make([]byte, len(public)))
				if _, other := key.Decapsulate(make([]byte, len(ciphertext))); err == nil || other == nil {
					t.Error("took a curve's share of all zeros")
				}
			}
			if printed := fmt.Sprintf("%v %+v %#v", key, key, key); len(printed) > 400 {
				t.Errorf("printing a key shows its inside: %.60s", printed)
			}
		})
	}
}

func byName(name string) hybrid.KEM {
	all := kex.All()
	return all[slices.IndexFunc(all, func(g hybrid.Group) bool { return g.Name == name })].KEM
}

func TestAgreesWithCirclsHybrids(t *testing.T) {
	for name, peer := range map[string]circl.Scheme{
		"X25519MLKEM768":           circlhybrid.X25519MLKEM768(),
		"X25519Kyber768Draft00":    circlhybrid.Kyber768X25519(),
		"X25519Kyber512Draft00":    circlhybrid.Kyber512X25519(),
		"x25519_kyber512":          circlhybrid.Kyber512X25519(),
		"x448_kyber768":            circlhybrid.Kyber768X448(),
		"SecP256r1Kyber768Draft00": circlhybrid.P256Kyber768Draft00(),
	} {
		key := Must(byName(name).GenerateKey())
		ciphertext, secret, err := peer.Encapsulate(Must(peer.UnmarshalBinaryPublicKey(key.PublicKey())))
		if err != nil || !bytes.Equal(secret, Must(key.Decapsulate(ciphertext))) {
			t.Errorf("%s disagrees (%v)", name, err)
		}
	}
}

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	for range 200 {
		ours, theirs := Must(classical.X25519().KEM.GenerateKey()), Must(ecdh.X25519().GenerateKey(rand.Reader))
		if !bytes.Equal(Must(ours.Decapsulate(theirs.PublicKey().Bytes())), Must(theirs.ECDH(Must(ecdh.X25519().NewPublicKey(ours.PublicKey()))))) {
			t.Fatal("X25519 disagrees")
		}
	}
	key := Must(byName("MLKEM768").GenerateKey())
	secret, ciphertext := Must(mlkem.NewEncapsulationKey768(key.PublicKey())).Encapsulate()
	if !bytes.Equal(secret, Must(key.Decapsulate(ciphertext))) {
		t.Error("ML-KEM disagrees")
	}
}

func FuzzShares(f *testing.F) {
	groups := kex.All()
	for i, g := range groups {
		f.Add(uint8(i), Must(g.KEM.GenerateKey()).PublicKey())
	}
	f.Fuzz(func(t *testing.T, index uint8, share []byte) {
		kem := groups[int(index)%len(groups)].KEM
		if secret, ciphertext, err := kem.Encapsulate(share); err == nil && (len(secret) == 0 || len(ciphertext) != kem.CiphertextSize()) {
			t.Error("succeeded without a whole result")
		}
		Must(kem.GenerateKey()).Decapsulate(share)
	})
}
