package x25519

import (
	"bytes"
	"crypto/ecdh"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/internal/testing/timing"
)

func agree(t *testing.T, private, point [32]byte) {
	t.Helper()
	key, _ := ecdh.X25519().NewPrivateKey(private[:])
	peer, _ := ecdh.X25519().NewPublicKey(point[:])
	want, err := key.ECDH(peer)
	for _, multiply := range []func(_, _, _ *[32]byte) bool{Multiply, multiplyPortable} {
		var got [32]byte
		if ok := multiply(&got, &private, &point); ok != (err == nil) || ok && !bytes.Equal(got[:], want) {
			t.Fatalf("%x times %x is %x (%v), want %x", private, point, got, ok, want)
		}
	}
	for _, exchange := range []func(_, _, _, _ *[32]byte) bool{Exchange, exchangePortable} {
		var public, got [32]byte
		ok := exchange(&public, &got, &private, &point)
		if ok != (err == nil) || ok && !(bytes.Equal(got[:], want) && bytes.Equal(public[:], key.PublicKey().Bytes())) {
			t.Fatalf("the exchange of %x with %x gives %x and %x (%v)", private, point, public, got, ok)
		}
	}
	for _, base := range []func(_, _ *[32]byte){Base, basePortable} {
		var got [32]byte
		base(&got, &private)
		if !bytes.Equal(got[:], key.PublicKey().Bytes()) {
			t.Fatalf("the point of %x is %x", private, got)
		}
	}
}

var prime = new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 255), big.NewInt(19))

func littleEndian(n *big.Int) (b [32]byte) {
	slices.Reverse(n.FillBytes(b[:]))
	return b
}

func TestAgainstCryptoECDH(t *testing.T) {
	// Points of low order and unreduced ones are among these, and every digit's extreme.
	var edges [][32]byte
	for _, offset := range []int64{-1, 0, 1, 9, 18, 19, 20} {
		edges = append(edges, littleEndian(new(big.Int).Add(prime, big.NewInt(offset))), littleEndian(big.NewInt(offset+1)))
	}
	for _, fill := range []byte{0x77, 0x78, 0x87, 0x88, 0xF8, 0xFF} {
		edges = append(edges, [32]byte(bytes.Repeat([]byte{fill}, 32)))
	}
	orderEight, _ := new(big.Int).SetString("325606250916557431795983626356110631294008115727848805560023387167927233504", 10)
	edges = append(edges, littleEndian(orderEight))
	for _, private := range edges {
		for _, point := range edges {
			agree(t, private, point)
		}
	}
	random := rand.NewChaCha8([32]byte{})
	for range 500 {
		var private, point [32]byte
		random.Read(private[:])
		random.Read(point[:])
		agree(t, private, point)
	}
}

func FuzzAgainstCryptoECDH(f *testing.F) {
	f.Add(make([]byte, 64))
	f.Add(bytes.Repeat([]byte{0xFF}, 64))
	f.Fuzz(func(t *testing.T, input []byte) {
		if len(input) >= 64 {
			agree(t, [32]byte(input), [32]byte(input[32:]))
		}
	})
}

func TestTiming(t *testing.T) {
	random, samples := rand.NewChaCha8([32]byte{}), 20_000*timing.ByHand(t)
	scalar := func(fixed bool) (k [32]byte) {
		random.Read(k[:])
		if fixed {
			clear(k[:])
		}
		return k
	}
	experiment := func(run func(k [32]byte)) timing.Experiment[[32]byte] {
		return timing.Experiment[[32]byte]{Samples: samples, Prepare: scalar, Run: run}
	}
	out, point := new([32]byte), &[32]byte{9}
	experiment(func(k [32]byte) { Base(out, &k) }).WantConstant(t)
	experiment(func(k [32]byte) { Multiply(out, &k, point) }).WantConstant(t)
	experiment(func(k [32]byte) { Exchange(new([32]byte), out, &k, point) }).WantConstant(t)
	experiment(func(k [32]byte) { // the control does more for one bit
		Base(out, &k)
		if k[1]&1 == 1 {
			Base(out, &k)
		}
	}).WantLeak(t)
}

func BenchmarkX25519(b *testing.B) {
	var out, private, point [32]byte
	point[0] = 9
	for _, row := range []struct {
		name string
		run  func()
	}{
		{"base", func() { Base(&out, &private) }},
		{"base-portable", func() { basePortable(&out, &private) }},
		{"multiply", func() { Multiply(&out, &private, &point) }},
		{"multiply-portable", func() { multiplyPortable(&out, &private, &point) }},
	} {
		b.Run(row.name, func(b *testing.B) {
			for b.Loop() {
				row.run()
			}
		})
	}
}
