package x448

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	circl "github.com/cloudflare/circl/dh/x448"

	"github.com/hybridtls/hybridtls/internal/testing/timing"
)

var (
	prime = new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 448), new(big.Int).SetBit(big.NewInt(1), 224, 1))
	// This is the order of the curve, which is also a clamped scalar (RFC 7748, Section 4.2).
	offset, _ = new(big.Int).SetString("8335dc163bb124b65129c96fde933d8d723a70aadc873d6d54a7bb0d", 16)
	order     = new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 448), new(big.Int).Lsh(offset, 2))
)

func littleEndian(n *big.Int) (b [Size]byte) {
	slices.Reverse(n.FillBytes(b[:]))
	return b
}

func value(x element) *big.Int {
	slices.Reverse(x[:])
	return new(big.Int).SetBytes(x[:])
}

// edgy returns an element that is mostly runs of zeros and of ones, at which carries turn.
func edgy(random *rand.Rand) (x element) {
	fill := []byte{0, 0xFF}[random.IntN(2)]
	for i := range x {
		if i%4 == 0 && random.IntN(6) == 0 {
			fill = ^fill
		}
		if x[i] = fill; i%28 == 0 || random.IntN(100) == 0 {
			x[i] ^= byte(random.IntN(4))
		}
	}
	return x
}

func TestKernelsOnEdgeValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, k := range map[string]struct {
		run  func(z, x, y *element)
		want func(z, x, y *big.Int) *big.Int
	}{
		"mul":    {mul, (*big.Int).Mul},
		"add":    {add, (*big.Int).Add},
		"sub":    {sub, (*big.Int).Sub},
		"square": {func(z, x, _ *element) { square(z, x) }, func(z, x, _ *big.Int) *big.Int { return z.Mul(x, x) }},
	} {
		for i := range 10_000 {
			e := [3]element{edgy(random), edgy(random)}
			in, want := e, k.want(new(big.Int), value(e[0]), value(e[1]))
			k.run(&e[i%3], &e[0], &e[1])
			if want.Sub(want, value(e[i%3])).Mod(want, prime).Sign() != 0 {
				t.Fatalf("%s of %v gives %v", name, in[:2], e[i%3])
			}
		}
	}
}

func TestAgainstCircl(t *testing.T) {
	// Points of low order and unreduced ones are among these, and every digit's extreme.
	list := [][Size]byte{littleEndian(order)}
	for offset := range int64(4) {
		list = append(list, littleEndian(big.NewInt(offset)), littleEndian(new(big.Int).Add(prime, big.NewInt(offset-1))))
	}
	for _, fill := range []byte{0x77, 0x78, 0x87, 0x88, 0xF8, 0xFF} {
		list = append(list, [Size]byte(bytes.Repeat([]byte{fill}, Size)))
	}
	for random := rand.NewChaCha8([32]byte{}); len(list) < 60; {
		list = append(list, [Size]byte{})
		random.Read(list[len(list)-1][:])
	}
	for i, private := range list {
		var got [Size]byte
		var want circl.Key
		Base(&got, &private)
		if circl.KeyGen(&want, (*circl.Key)(&private)); got != want {
			t.Fatalf("the point of %x is %x, want %x", private, got, want)
		}
		for _, point := range [][Size]byte{list[len(list)-1-i], {5}} {
			circl.Shared(&want, (*circl.Key)(&private), (*circl.Key)(&point))
			if ok := Multiply(&got, &private, &point); got != want || ok != (want != circl.Key{}) {
				t.Fatalf("%x times %x is %x (%v), want %x", private, point, got, ok, want)
			}
		}
	}
}

func TestTiming(t *testing.T) {
	random, out := rand.NewChaCha8([32]byte{}), new([Size]byte)
	experiment := timing.Experiment[[Size]byte]{
		Samples: 10_000 * timing.ByHand(t),
		Run:     func(k [Size]byte) { Base(out, &k) },
		Prepare: func(fixed bool) (k [Size]byte) {
			if random.Read(k[:]); fixed {
				k = [Size]byte{}
			}
			return k
		},
	}
	experiment.WantConstant(t)
	experiment.Run = func(k [Size]byte) { // the control does more for one bit
		for range 1 + k[1]&1 {
			Base(out, &k)
		}
	}
	experiment.WantLeak(t)
}

func BenchmarkX448(b *testing.B) {
	var out, private, point [Size]byte
	point[0] = 5
	for name, run := range map[string]func(){
		"base":           func() { Base(&out, &private) },
		"base-circl":     func() { circl.KeyGen((*circl.Key)(&out), (*circl.Key)(&private)) },
		"multiply":       func() { Multiply(&out, &private, &point) },
		"multiply-circl": func() { circl.Shared((*circl.Key)(&out), (*circl.Key)(&private), (*circl.Key)(&point)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}
