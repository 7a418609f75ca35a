// Command _asm generates all that differs between the four primes: the field
// kernels, the field constants and the public parameters.
//
// Its input, params.json, holds the public constants of Microsoft's SIDH library
// 3.5.1 (MIT licence, Copyright (c) Microsoft Corporation) as ordinary integers.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"maps"
	"math/big"
	"os"
	"slices"

	"github.com/mmcloughlin/avo/build"
)

//go:generate go run . -pkg field -out ../internal/field/adx_amd64.s -stubs ../internal/field/adx_amd64.go
//go:generate go run . -avx2 -pkg field -out ../internal/field/avx2_amd64.s -stubs ../internal/field/avx2_amd64.go

// A prime is one entry of params.json.
type prime struct {
	name       string // "434"
	P          integer
	E2, E3, N  int
	Lp         int
	Plain      bases
	Compressed struct {
		bases
		Bits3            int `json:"c3"`
		Bytes3           int `json:"C3"` // declared so that it cannot match c3
		U, YP2, YQ2, XT3 element
		Strategy3        []int
	}
}

type bases struct{ XP2, XQ2, XD2, XP3, XQ3, XD3 element }

type element [2]integer

type integer struct{ *big.Int }

func (n *integer) UnmarshalJSON(quoted []byte) error {
	n.Int = new(big.Int)
	return n.UnmarshalText(quoted[1 : len(quoted)-1])
}

// limbs is the length of an element of Fp in 64-bit words.
func (p *prime) limbs() int { return (p.P.BitLen() + 63) / 64 }

// words returns the limbs of x, lowest first.
func (p *prime) words(x *big.Int) []uint64 {
	words := make([]uint64, p.limbs())
	for i := range 64 * len(words) {
		words[i/64] |= uint64(x.Bit(i)) << (i % 64)
	}
	return words
}

// linear returns the limbs of a·p + b.
func (p *prime) linear(a, b int64) []uint64 {
	x := new(big.Int).Mul(p.P.Int, big.NewInt(a))
	return p.words(x.Add(x, big.NewInt(b)))
}

func main() {
	avx2 := flag.Bool("avx2", false, "emit the kernels for pairs, not those for single elements")
	flag.Parse()
	text, err := os.ReadFile("params.json")
	check(err)
	var byName map[string]*prime
	check(json.Unmarshal(text, &byName))
	var primes []*prime
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		byName[name].name = name[1:]
		primes = append(primes, byName[name])
	}

	writeGo("../internal/field/primes.go", fieldConstants(primes))
	writeGo("../internal/sidh/primes.go", publicParameters(primes))
	build.ConstraintExpr("!purego")
	if *avx2 {
		pairKernels(primes)
	} else {
		for _, p := range primes {
			kernels(p)
		}
	}
	build.Generate()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
