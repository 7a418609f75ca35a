package fips204

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/cloudflare/circl/sign"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

var (
	sets  = map[string]*Set{"ML-DSA-44": MLDSA44, "ML-DSA-65": MLDSA65, "ML-DSA-87": MLDSA87}
	zeros = make([]byte, 32) // as rnd, they make signing deterministic
)

func eachSet(t *testing.T, test func(*testing.T, *Set)) {
	for name, s := range sets {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
}

type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.AppendDecode(nil, text)
	return err
}

func TestNIST(t *testing.T) {
	for name, count := range map[string]int{"keygen": 30, "siggen": 90, "siggen-expanded": 24, "sigver": 45} {
		var file struct {
			TestGroups []struct {
				ParameterSet string
				Tests        []struct {
					TcID                                           int
					TestPassed                                     bool
					Seed, PK, SK, Message, Context, Rnd, Signature hexBytes
				}
			}
		}
		Succeed(json.Unmarshal(Must(os.ReadFile(testenv.Vectors(t, "ml-dsa", name+".json"))), &file))
		for _, group := range file.TestGroups {
			s := sets[group.ParameterSet]
			for _, c := range group.Tests {
				signs := func(k *privateKey) bool {
					signature := Must(k.sign(c.Message, c.Context, append(c.Rnd, zeros...)[:32]))
					return bytes.Equal(signature, c.Signature) && k.Verify(c.Message, c.Context, signature)
				}
				var ok bool
				switch count--; name {
				case "keygen":
					k := s.deriveKey(c.Seed)
					ok = bytes.Equal(k.Bytes(), c.PK) && bytes.Equal(k.Expanded(), c.SK)
				case "siggen":
					ok = signs(s.deriveKey(c.Seed))
				case "siggen-expanded":
					ok = signs(s.decodeKey(c.SK))
				case "sigver":
					ok = s.newPublicKey(c.PK).Verify(c.Message, c.Context, c.Signature) == c.TestPassed
				}
				if !ok {
					t.Errorf("%s: test %d failed", name, c.TcID)
				}
			}
		}
		if count > 0 {
			t.Errorf("%s lacks %d tests", name, count)
		}
	}
}

// The digests are SHA-256 of NIST's answers in ACVP-Server v1.1.0.43. For each set they cover pk and sk
// of the first test of ML-DSA-keyGen-FIPS204, and the signature of the pure test of
// ML-DSA-sigGen-FIPS204-tr1 that has a seed and the shortest inputs.
func TestKnownAnswers(t *testing.T) {
	unhex := func(s string) []byte { return Must(hex.DecodeString(s)) }
	for _, c := range []struct{ set, keySeed, keys, seed, message, context, rnd, signature string }{
		{
			"ML-DSA-44",
			"7194b13c95231010afd2c909992bd2003ba6f437c3886bdbe3f6b867a14ba161",
			"a7d666b1e6b94724e3d325c4de3a2e371a28d1792d8fe8e2a8a39cd5c7c26699",
			"98a0ae2e0af33cfa072fae80acbce4b0fd7d27c783c08c42bf9178480c6d4baf",
			"b4",
			"ba322d738ea0c0e1f4f98d1249ad6d44a41352a9e76fef3292fab197070b741dbfd1eb07eb945708a85e8303cd88e1d5c4d0db833967f7a53a1908",
			"0000000000000000000000000000000000000000000000000000000000000000",
			"5fc71d2d72ff846b63a02d5d89eded345d3c32c0af63458cef4fb2bbfa97faa2",
		},
		{
			"ML-DSA-65",
			"a991fd42b071d49c48ae3e75c647459e0daad1e1ba356a04801912d3294bcff8",
			"fd03b2c0ab47901ab7136ce88b781f9fe15cc8de3ce3b9c85963dfb21d817328",
			"8dca7a3d7b4a86e63533f4e639682b85f9ffcb78fb08f2588d0ef2156771477c",
			"51",
			"2cbaa1f40c1493edef525bf868fecc8b383ec39f4f8b083444c9fecbd9a801983e29ea536991bb1b369a1f684b406f931feab13d14201a170d0a85c730c9880fbaa738d891ec76e9",
			"9350bdea38ebb8ae3d45c0ec86de597c58974b935f16fca5945411083b7be1f1",
			"4169e9133bd9ed4d510c6537536a9e5fd3202aa7b079d2e3036820ec5f79a0b6",
		},
		{
			"ML-DSA-87",
			"a16f5b0796703e2d1a0140a35cbf36efabe70e752ba59b6a9a0e9c4b05302f73",
			"2a8e64a59bae5698287255c312307836ae2ff0b344304e6ee4cb07d94a043018",
			"f14221484bcad495c3ec467e843d82f2de5f3c6d53b947ab54dc602944088bee",
			"ec",
			"00a6ebff7c9fe66ca95f5fc069b11e44d927adcd67",
			"0000000000000000000000000000000000000000000000000000000000000000",
			"aa89d29e90d5c6b3b723dabdfb966581bab6dd893cde096032af495823b13657",
		},
	} {
		k := sets[c.set].deriveKey(unhex(c.keySeed))
		if got := sha256.Sum256(slices.Concat(k.Bytes(), k.Expanded())); !bytes.Equal(got[:], unhex(c.keys)) {
			t.Errorf("%s: wrong keys", c.set)
		}
		signature := Must(sets[c.set].deriveKey(unhex(c.seed)).sign(unhex(c.message), unhex(c.context), unhex(c.rnd)))
		if got := sha256.Sum256(signature); !bytes.Equal(got[:], unhex(c.signature)) {
			t.Errorf("%s: wrong signature", c.set)
		}
	}
}

func TestAgainstCircl(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		random := sha3.NewSHAKE128()
		next := func(size int) []byte {
			b := make([]byte, size)
			random.Read(b)
			return b
		}
		rounds := 256
		if testing.Short() || !Accelerated {
			rounds = 8
		}
		for i := range rounds {
			seed, message, context := next(SeedSize), next(3*i), next(255-i)
			ours, theirs := s.deriveKey(seed), s.deriveCirclKey(seed).(*circlPrivateKey)
			if !bytes.Equal(ours.Expanded(), theirs.Expanded()) || !bytes.Equal(ours.Bytes(), theirs.Public().Bytes()) {
				t.Fatalf("the keys from %x differ", seed)
			}
			want := s.Circl.Sign(theirs.key, message, &sign.SignatureOpts{Context: string(context)})
			if !bytes.Equal(Must(s.decodeKey(theirs.Expanded()).sign(message, context, zeros)), want) {
				t.Fatalf("the signatures with %x differ", seed)
			}
			for _, signer := range []PrivateKey{ours, Must(s.parseCirclKey(ours.Expanded()))} {
				signature := Must(signer.Sign(message, context))
				if bytes.Equal(signature, Must(signer.Sign(message, context))) {
					t.Fatalf("%T does not hedge", signer)
				}
				wantVerdict(t, true, ours, message, context, signature)
				wantVerdict(t, false, ours, message, append(context, 0), signature)
				wantVerdict(t, false, ours, message, context, append(signature, 0))
				wantVerdict(t, false, ours, message, context, signature[1:])
				signature[i*len(signature)/rounds] ^= 1 << (i % 8)
				wantVerdict(t, false, ours, message, context, signature)
				if _, err := signer.Sign(message, make([]byte, 256)); err == nil {
					t.Fatalf("%T takes a context of 256 bytes", signer)
				}
			}
		}
	})
}

func wantVerdict(t testing.TB, valid bool, k *privateKey, message, context, signature []byte) {
	t.Helper()
	theirs := Must(k.parseCirclPublicKey(k.Bytes())).Verify(message, context, signature)
	if ours := k.Verify(message, context, signature); ours != valid || theirs != valid {
		t.Fatalf("we say %v and circl %v, want %v", ours, theirs, valid)
	}
}

func TestDamagedKeys(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		good := s.deriveKey(zeros).Expanded()
		for name, i := range map[string]int{"ρ": 0, "tr": 64, "s₁": 128, "s₂": 128 + s.l*packedSize(s.etaBits()), "t₀": len(good) - 1} {
			damaged := bytes.Clone(good)
			damaged[i] ^= 1
			if _, err := s.ParsePrivateKey(damaged); err == nil {
				t.Errorf("took a key with a changed %s", name)
			}
		}
		for x, valid := range map[int]bool{-s.eta: true, -s.eta - 1: false} {
			secrets := make([]poly, s.l+s.k)
			secrets[len(secrets)-1][n-1] = int32(x)
			if _, err := s.ParsePrivateKey(s.completeKey(zeros, zeros, secrets).Expanded()); (err == nil) != valid {
				t.Errorf("a key with the coefficient %d: %v", x, err)
			}
		}
	})
}

func FuzzVerify(f *testing.F) {
	k := MLDSA44.deriveKey(zeros)
	f.Add(Must(k.sign(nil, nil, zeros)))
	theirs := Must(k.parseCirclPublicKey(k.Bytes()))
	f.Fuzz(func(t *testing.T, signature []byte) {
		wantVerdict(t, theirs.Verify(nil, nil, signature), k, nil, nil, signature)
	})
}

func BenchmarkMLDSA(b *testing.B) {
	for _, name := range []string{"ML-DSA-44", "ML-DSA-65", "ML-DSA-87"} {
		s := sets[name]
		for i, k := range []PrivateKey{s.deriveKey(zeros), s.deriveCirclKey(zeros)} {
			public, signature := k.Public(), Must(k.Sign(zeros, nil))
			run := func(work string, f func()) {
				b.Run(fmt.Sprint(name, "/", work, []string{"", "-circl"}[i]), func(b *testing.B) {
					for b.Loop() {
						f()
					}
				})
			}
			encoded, parse := public.Bytes(), []func([]byte) (PublicKey, error){s.ParsePublicKey, s.parseCirclPublicKey}[i]
			run("sign", func() { Must(k.Sign(zeros, nil)) })
			run("verify", func() { public.Verify(zeros, nil, signature) })
			run("parse", func() { Must(parse(encoded)) })
		}
	}
}
