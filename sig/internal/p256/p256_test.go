//lint:file-ignore SA1019 The cases are built with the curve's arithmetic, which only crypto/elliptic exposes.

package p256

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/hex"
	"encoding/json"
	"math/big"
	"os"
	"regexp"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

var (
	curve = elliptic.P256()
	order = curve.Params().N
)

func encode(r, s *big.Int) []byte       { return Must(asn1.Marshal([]*big.Int{r, s})) }
func plus(x *big.Int, n int64) *big.Int { return new(big.Int).Add(x, big.NewInt(n)) }
func randomScalar() *big.Int            { return plus(Must(rand.Int(rand.Reader, plus(order, -1))), 1) }

func over(a, b *big.Int) *big.Int {
	x := new(big.Int).ModInverse(b, order)
	return x.Mod(x.Mul(x, a), order)
}

func want(t testing.TB, valid bool, key *ecdsa.PublicKey, digest, signature []byte) {
	t.Helper()
	if ours, theirs := Verify(key, digest, signature), ecdsa.VerifyASN1(key, digest, signature); ours != valid || theirs != valid {
		t.Fatalf("we say %v and crypto/ecdsa %v, want %v: key (%x, %x), digest %x, signature %x", ours, theirs, valid, key.X, key.Y, digest, signature)
	}
}

// forcing returns the digest and the s with which verification computes u·G + v·Q.
func forcing(r, u, v *big.Int) (digest []byte, s *big.Int) {
	s = over(r, v)
	e := new(big.Int).Mul(u, s)
	return e.Mod(e, order).FillBytes(make([]byte, 32)), s
}

func TestRandomSignatures(t *testing.T) {
	for i := range 512 {
		key, digest := Must(ecdsa.GenerateKey(curve, rand.Reader)), make([]byte, 32)
		if rand.Read(digest); i%8 == 0 {
			copy(digest, "\xff\xff\xff\xff\xff") // above the order
		}
		signature := Must(ecdsa.SignASN1(rand.Reader, key, digest))
		want(t, true, &key.PublicKey, digest, signature)
		want(t, false, &key.PublicKey, digest, append(slices.Clone(signature), 0))
		want(t, false, &ecdsa.PublicKey{Curve: curve, X: key.X, Y: plus(key.Y, 1)}, digest, signature)
		changed := slices.Clone(signature)
		changed[i/8] ^= 1 << (i % 8)
		want(t, false, &key.PublicKey, digest, changed)
		digest[i/8%32] ^= 1 << (i % 8)
		want(t, false, &key.PublicKey, digest, signature)
	}
}

// With keys that are small multiples of G, the sum meets equal points, opposite points and infinity.
func TestExceptionalSums(t *testing.T) {
	small := []*big.Int{big.NewInt(1), big.NewInt(2), big.NewInt(3), plus(order, -1), plus(order, -2), over(big.NewInt(1), big.NewInt(2))}
	scalars := append(slices.Clone(small), big.NewInt(15), big.NewInt(17), big.NewInt(1<<40+1), new(big.Int).Lsh(big.NewInt(1), 255), randomScalar())
	for _, d := range small {
		key := &ecdsa.PublicKey{Curve: curve}
		key.X, key.Y = curve.ScalarBaseMult(d.Bytes())
		for _, u := range append(scalars, new(big.Int)) {
			for _, v := range scalars {
				k := new(big.Int).Mul(v, d)
				k.Mod(k.Add(k, u), order)
				r, _ := curve.ScalarBaseMult(k.Bytes())
				if r.Mod(r, order); k.Sign() == 0 {
					r = big.NewInt(1)
				}
				digest, s := forcing(r, u, v)
				want(t, k.Sign() != 0, key, digest, encode(r, s))
			}
		}
	}
}

// The sum's x is chosen to be tiny, or to lie between n and p. The key is worked out from it.
func TestRanges(t *testing.T) {
	p := curve.Params().P
	for _, start := range []*big.Int{big.NewInt(1), plus(order, 1), plus(p, -20)} {
		var x, y *big.Int
		for try := start; x == nil; try = plus(try, 1) {
			x, y = elliptic.UnmarshalCompressed(curve, append([]byte{2}, try.FillBytes(make([]byte, 32))...))
		}
		u, v, key := randomScalar(), randomScalar(), &ecdsa.PublicKey{Curve: curve}
		gx, gy := curve.ScalarBaseMult(new(big.Int).Sub(order, u).Bytes())
		gx, gy = curve.Add(x, y, gx, gy)
		key.X, key.Y = curve.ScalarMult(gx, gy, over(big.NewInt(1), v).Bytes())
		r := new(big.Int).Mod(x, order)
		digest, s := forcing(r, u, v)
		want(t, true, key, digest, encode(r, s))
		for _, bad := range [][2]*big.Int{
			{new(big.Int).Add(r, order), s}, {r, new(big.Int).Add(s, order)}, {r, new(big.Int).Neg(s)},
			{new(big.Int), s}, {r, new(big.Int)}, {order, s}, {r, order},
		} {
			want(t, false, key, digest, encode(bad[0], bad[1]))
		}
		wrapped := new(big.Int).Add(x, new(big.Int).Sub(p, order)) // plus n, this is x modulo p
		if wrapped.Cmp(order) < 0 {
			digest, s = forcing(wrapped, u, v)
			want(t, false, key, digest, encode(wrapped, s))
		}
	}
}

// TestNIST has NIST's verdicts, and its own signatures, which must all be valid.
func TestNIST(t *testing.T) {
	check := func(valid bool, x, y, message, r, s string) {
		t.Helper()
		number := func(digits string) *big.Int { return new(big.Int).SetBytes(Must(hex.DecodeString(digits))) }
		digest := sha256.Sum256(Must(hex.DecodeString(message)))
		want(t, valid, &ecdsa.PublicKey{Curve: curve, X: number(x), Y: number(y)}, digest[:], encode(number(r), number(s)))
	}
	var file struct {
		TestGroups []struct {
			Tests []struct {
				TestPassed            bool
				Qx, Qy, Message, R, S string
			}
		}
	}
	data := Must(os.ReadFile(testenv.Vectors(t, "p256", "acvp-sigver.json")))
	if err := json.Unmarshal(data, &file); err != nil || len(file.TestGroups) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, group := range file.TestGroups {
		for _, c := range group.Tests {
			check(c.TestPassed, c.Qx, c.Qy, c.Message, c.R, c.S)
		}
	}
	record := regexp.MustCompile(`(?s)Msg = (\w+).*?Qx = (\w+)\s+Qy = (\w+).*?R = (\w+)\s+S = (\w+)\s*(Result = F)?`)
	for _, name := range []string{"cavp-siggen.rsp", "cavp-sigver.rsp"} {
		cases := record.FindAllStringSubmatch(string(Must(os.ReadFile(testenv.Vectors(t, "p256", name)))), -1)
		if len(cases) != 15 {
			t.Fatalf("%s has %d cases, want 15", name, len(cases))
		}
		for _, c := range cases {
			check(c[6] == "", c[2], c[3], c[1], c[4], c[5])
		}
	}
}

func FuzzVerify(f *testing.F) {
	key, digest := Must(ecdsa.ParseRawPrivateKey(curve, slices.Repeat([]byte{7}, 32))), make([]byte, 32)
	f.Add(Must(ecdsa.SignASN1(rand.Reader, key, digest)))
	f.Fuzz(func(t *testing.T, signature []byte) {
		want(t, ecdsa.VerifyASN1(&key.PublicKey, digest, signature), &key.PublicKey, digest, signature)
	})
}

func BenchmarkVerify(b *testing.B) {
	key, digest := Must(ecdsa.GenerateKey(curve, rand.Reader)), randomScalar().FillBytes(make([]byte, 32))
	signature := Must(ecdsa.SignASN1(rand.Reader, key, digest))
	for name, verify := range map[string]func(*ecdsa.PublicKey, []byte, []byte) bool{"ours": Verify, "std": ecdsa.VerifyASN1} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				verify(&key.PublicKey, digest, signature)
			}
		})
	}
}
