//go:build !purego && !boringcrypto && !goexperiment.systemcrypto

//lint:file-ignore SA1019 The cases are built with the curve's arithmetic, which only crypto/elliptic exposes.

package p256

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/json"
	"flag"
	"math/big"
	mathrand "math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
)

var signatures = flag.Int("signatures", 2000, "how many random signatures to compare with crypto/ecdsa's")

func needSigning(t testing.TB) {
	if !canSign {
		t.Skip("needs MULX, ADX and AVX2")
	}
}

func hashOf(message []byte) []byte     { return new(sha256.Sum256(message))[:] }
func (x scalar) number() *big.Int      { return new(big.Int).SetBytes(x.bytes()) }
func shifted(x int64, by int) *big.Int { return new(big.Int).Lsh(big.NewInt(x), uint(by)) }

// edgy returns a number below m whose limbs make long carries.
func edgy(m *modulus) (x scalar) {
	for i := range x {
		edges := []uint64{0, 0, 1, 1<<64 - 1, 1<<64 - 1, 1 << 63, 1 << mathrand.N(64), m[i], m[i], m[i] - 1, mathrand.Uint64()}
		x[i] = edges[mathrand.N(len(edges))]
	}
	return limbsOf(new(big.Int).Mod(x.number(), m.low().number()))
}

func TestSignKnownAnswers(t *testing.T) {
	needSigning(t)
	type answer struct{ Hash, Text, Message, R, S string }
	check := func(d string, message []byte, c answer) {
		t.Helper()
		if !bytes.Equal(sign(Unhex(d), hashOf(message), nil), encode(scalarOf(Unhex(c.R)).number(), scalarOf(Unhex(c.S)).number())) {
			t.Errorf("wrong signature of %x", message)
		}
	}
	var file struct {
		D          string
		Tests      []answer
		TestGroups []struct {
			D     string
			Tests []answer
		}
	}
	for _, name := range []string{"rfc6979.json", "acvp-deterministic.json"} {
		Succeed(json.Unmarshal(Must(os.ReadFile(testenv.Vectors(t, "p256", name))), &file))
	}
	count := 0
	for _, c := range file.Tests {
		if c.Hash == "SHA-256" {
			check(file.D, []byte(c.Text), c)
			count++
		}
	}
	for _, group := range file.TestGroups {
		for _, c := range group.Tests {
			check(group.D, Unhex(c.Message), c)
			count++
		}
	}
	record := regexp.MustCompile(`(?s)Msg = (\w+)\s+d = (\w+).*?k = (\w+)\s+R = (\w+)\s+S = (\w+)`)
	for _, c := range record.FindAllStringSubmatch(string(Must(os.ReadFile(testenv.Vectors(t, "p256", "cavp-siggen.rsp")))), -1) {
		field := func(i int) scalar { return scalarOf(Unhex(c[i])) }
		if r, s, ok := signWith(field(2), scalarOf(hashOf(Unhex(c[1]))), field(3)); !ok || r != field(4) || s != field(5) {
			t.Errorf("wrong signature with the nonce %s", c[3])
		}
		count++
	}
	if count != 2+11+15 {
		t.Errorf("found %d cases", count)
	}
}

func wantDeterministic(t *testing.T, secret, digest []byte) {
	t.Helper()
	key := Must(ecdsa.ParseRawPrivateKey(curve, secret))
	if !bytes.Equal(sign(secret, digest, nil), Must(key.Sign(nil, digest, crypto.SHA256))) {
		t.Fatalf("crypto/ecdsa signs %x differently with the key %x", digest, secret)
	}
}

func TestSignAsCryptoECDSA(t *testing.T) {
	needSigning(t)
	for range *signatures {
		digest := make([]byte, 32)
		rand.Read(digest)
		wantDeterministic(t, scalar(limbsOf(randomScalar())).bytes(), digest)
	}
	for _, e := range []*big.Int{new(big.Int), plus(order, -1), order, plus(order, 1), plus(shifted(1, 256), -1)} {
		for range 100 {
			if d := edgy(&groupOrder); d != (scalar{}) {
				wantDeterministic(t, d.bytes(), scalar(limbsOf(e)).bytes())
			}
		}
	}
}

// With the key of RFC 6979, A.2.5, the first candidate for this message is above n.
func TestSecondCandidate(t *testing.T) {
	needSigning(t)
	secret, digest := Unhex("C9AFA9D845BA75166B5C215767B1D6934E50C3DB36E89B127B8A622B120F6721"), hashOf([]byte("wv[vnX"))
	var source nonces
	if source.seed(slices.Concat(secret, digest)); source.candidate().number().Cmp(order) < 0 {
		t.Fatal("the first candidate is in range")
	}
	wantDeterministic(t, secret, digest)
}

// The additional data follows the digest in steps d and f (Section 3.6).
func TestHedging(t *testing.T) {
	needSigning(t)
	key, digest, extra := Must(ecdsa.GenerateKey(curve, rand.Reader)), hashOf(nil), hashOf([]byte("extra"))
	secret := Must(key.Bytes())
	k, v := make([]byte, 32), bytes.Repeat([]byte{1}, 32)
	mac := func(parts ...[]byte) []byte {
		h := hmac.New(sha256.New, k)
		h.Write(slices.Concat(parts...))
		return h.Sum(nil)
	}
	for i := range byte(2) {
		k = mac(v, []byte{i}, secret, digest, extra)
		v = mac(v)
	}
	x, _ := curve.ScalarBaseMult(mac(v))
	if r, _, _ := parseSignature(sign(secret, digest, extra), order); r.Cmp(x.Mod(x, order)) != 0 {
		t.Error("the nonce is not that of Section 3.6")
	}
	first, second := Must(Sign(key, digest)), Must(Sign(key, digest))
	if want(t, true, &key.PublicKey, digest, first); bytes.Equal(first, second) {
		t.Error("two signatures are the same")
	}
}

func TestSignRefusals(t *testing.T) {
	needSigning(t)
	key := Must(ecdsa.GenerateKey(curve, rand.Reader))
	for _, d := range []*big.Int{new(big.Int), big.NewInt(-1), order, plus(order, 1), shifted(1, 256)} {
		if _, err := Sign(&ecdsa.PrivateKey{PublicKey: key.PublicKey, D: d}, hashOf(nil)); err == nil {
			t.Errorf("signed with the key %x", d)
		}
	}
	one := scalar{1}
	for _, k := range []*big.Int{new(big.Int), order, plus(order, 1), plus(shifted(1, 256), -1)} {
		if _, _, ok := signWith(one, one, limbsOf(k)); ok {
			t.Errorf("signed with the nonce %x", k)
		}
	}
	if _, _, ok := signWith(one, limbsOf(new(big.Int).Sub(order, curve.Params().Gx)), one); ok {
		t.Error("signed with s = 0")
	}
}

// The scalars reach every entry of the table with each sign, and the one sum of equal points.
func TestBaseMultiples(t *testing.T) {
	needSigning(t)
	var scalars []*big.Int
	for digit := range int64(128) {
		for i := range digitCount {
			scalars = append(scalars, plus(shifted(digit, digitBits*i), 1))
		}
		k := shifted(digit, 252)
		scalars = append(scalars, plus(k, -1), new(big.Int).Sub(k, order), plus(order, -digit))
	}
	for range 1000 {
		scalars = append(scalars, edgy(&groupOrder).number())
	}
	for _, k := range scalars {
		if k.Mod(k, order).Sign() == 0 {
			continue
		}
		x, _ := curve.ScalarBaseMult(k.Bytes())
		if baseX(limbsOf(k)) != limbsOf(x) || baseX(limbsOf(new(big.Int).Sub(order, k))) != limbsOf(x) {
			t.Fatalf("wrong x for ±%x", k)
		}
	}
}

func TestScalarArithmetic(t *testing.T) {
	needSigning(t)
	for range 20_000 {
		x, y := edgy(&groupOrder), edgy(&groupOrder)
		sum, product := new(big.Int).Add(x.number(), y.number()), new(big.Int).Mul(x.number(), y.number())
		if x.plus(y) != limbsOf(sum.Mod(sum, order)) || x.times(y) != limbsOf(over(product, shifted(1, 256))) {
			t.Fatalf("wrong sum or product of %x and %x", x, y)
		}
		for _, m := range []*modulus{&groupOrder, &fieldOrder} {
			if x = edgy(m); x != (scalar{}) && m.invert(x) != limbsOf(new(big.Int).ModInverse(x.number(), m.low().number())) {
				t.Fatalf("wrong inverse of %x modulo %x", x, m.low())
			}
		}
		p, q := point{edgy(&fieldOrder), edgy(&fieldOrder), edgy(&fieldOrder)}, affinePoint{edgy(&fieldOrder), edgy(&fieldOrder)}
		got, general := p, p
		addAffine(&got, &q)
		if addDistinct(&general, &point{q[0], q[1], unity}); got != general {
			t.Fatalf("addAffine(%x, %x) is wrong", p, q)
		}
	}
}

// The bound on the number of steps holds only for exactly the paper's steps, though others might pass the test above.
func TestDivisionStepsAreThePapers(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(3, 4))
	low := func() int64 {
		return [...]int64{0, -1, 1, 1 << random.IntN(stepsPerBatch), random.Int64()}[min(4, random.IntN(8))] & (1<<stepsPerBatch - 1)
	}
	for range 50_000 {
		delta, f, g := random.Int64N(121)-60, low()|1, low()
		minusDelta := -delta
		got, want := batch(&minusDelta, f, g), transition{u: 1, r: 1}
		for range stepsPerBatch {
			if delta > 0 && g&1 == 1 {
				delta, f, g, want = -delta, g, -f, transition{want.q, want.r, -want.u, -want.v}
			}
			odd := g & 1
			delta, g = delta+1, (g+odd*f)/2
			want = transition{2 * want.u, 2 * want.v, want.q + odd*want.u, want.r + odd*want.v}
		}
		if got != want || minusDelta != -delta {
			t.Fatalf("got %v and δ = %d, want %v and %d", got, -minusDelta, want, delta)
		}
	}
}

func TestSignatureEncoding(t *testing.T) {
	for size := 1; size <= 256; size++ {
		r, s := shifted(1, size-1), plus(shifted(1, 257-size), -1)
		want := Must(asn1.Marshal(struct{ R, S *big.Int }{r, s}))
		if got := encodeSignature(limbsOf(r), limbsOf(s)); !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	}
}

// TestTimingSign compares a tiny key and nonce with random ones.
func TestTimingSign(t *testing.T) {
	timing.ByHand(t)
	needSigning(t)
	e := scalarOf(hashOf(nil))
	experiment := timing.Experiment[[2]scalar]{
		Samples: 100_000,
		Prepare: func(fixed bool) [2]scalar {
			in := [2]scalar{limbsOf(randomScalar()), limbsOf(randomScalar())}
			if fixed {
				in = [2]scalar{{1}, {2}}
			}
			return in
		},
		Run: func(in [2]scalar) { signWith(in[0], e, in[1]) },
	}
	t.Run("sign", func(t *testing.T) { experiment.WantConstant(t) })

	// The control also inverts the nonce with math/big.
	experiment.Run = func(in [2]scalar) {
		signWith(in[0], e, in[1])
		new(big.Int).ModInverse(in[1].number(), order)
	}
	t.Run("control", func(t *testing.T) { experiment.WantLeak(t) })
}

func BenchmarkSign(b *testing.B) {
	key, digest := Must(ecdsa.GenerateKey(curve, rand.Reader)), hashOf(nil)
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			Must(Sign(key, digest))
		}
	})
	b.Run("std", func(b *testing.B) {
		for b.Loop() {
			Must(ecdsa.SignASN1(rand.Reader, key, digest))
		}
	})
}
