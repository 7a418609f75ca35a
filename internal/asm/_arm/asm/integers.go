package asm

import "slices"

// An Int is an integer of Len words in memory, lowest first. Each use finds its
// address anew, so it holds no register in between.
type Int struct {
	base   func() R
	offset int
	Len    int
}

// Pointer is the integer to which a parameter points.
func Pointer(name string, words int) Int { return Int{func() R { return Param(name) }, 0, words} }

// Int is the integer to which r points.
func (r R) Int(words int) Int { return Int{func() R { return r }, 0, words} }

// Part returns so many words of x, from the given one.
func (x Int) Part(from, words int) Int { return Int{x.base, x.offset + 4*from, words} }

// Split cuts x into parts of so many words. The last may be shorter.
func (x Int) Split(words int) (parts []Int) {
	for from := 0; from < x.Len; from += words {
		parts = append(parts, x.Part(from, min(words, x.Len-from)))
	}
	return parts
}

// Address returns the address of x in a register that the caller may update.
func (x Int) Address() R {
	if x.offset == 0 {
		return x.base()
	}
	return ADD.Of(x.base(), x.offset)
}

// Words are an integer whose words are loaded or computed only when they are asked
// for, since few fit in registers. Each is to be asked for once, and in order.
type Words []func() R

// Words returns the words of x.
func (x Int) Words() (words Words) {
	base := x.base()
	for i := range x.Len {
		words = append(words, func() R { return Load(base.At(x.offset + 4*i)) })
	}
	return words
}

// Set stores the words at the start of x.
func (x Int) Set(words Words) {
	base := x.base()
	for i, w := range words {
		Store(base.At(x.offset+4*i), w())
	}
}

// Zeros returns n words of zero.
func Zeros(n int) Words { return slices.Repeat(Words{func() R { return Constant(0) }}, n) }

// Held returns registers as words, which may be asked for again.
func Held(registers ...R) (words Words) {
	for _, r := range registers {
		words = append(words, func() R { return r })
	}
	return words
}

// Registers asks for all the words.
func (x Words) Registers() (registers []R) {
	for _, w := range x {
		registers = append(registers, w())
	}
	return registers
}

// Plus returns x + y in as many words as x has, and leaves the carry in the flags.
// So neither may be a sum itself. A word of y that is nil or missing is zero.
func (x Words) Plus(y Words) Words { return x.ripple(ADDS, ADCS, y) }

// Minus is like [Words.Plus].
func (x Words) Minus(y Words) Words { return x.ripple(SUBS, SBCS, y) }

func (x Words) ripple(first, rest Op, y Words) Words {
	return x.Map(func(i int, w R) R {
		op := rest
		if i == 0 {
			op = first
		}
		if i >= len(y) || y[i] == nil {
			return op.Of(w, 0)
		}
		return op.Of(w, y[i]())
	})
}

// Map returns a function of each word and its index.
func (x Words) Map(f func(i int, w R) R) (z Words) {
	for i, w := range x {
		z = append(z, func() R { return f(i, w()) })
	}
	return z
}

// StripWidth is how many words of a factor [MulAdd] can hold beside three addresses.
const StripWidth = 4

// MulAdd returns k·y + a + b, where a is as long as k, and b as y. It holds k and a
// window of the sum in registers, so a word of y costs two loads and a store for
// len(k) products. The last len(k) words of the result cost nothing more.
func MulAdd(k, y, a, b Words) Words {
	factors, window := k.Registers(), a.Registers()
	z := y.Map(func(j int, w R) R {
		carry := b[j]()
		for i, factor := range factors {
			UMAAL(window[i], carry, factor, w)
		}
		done := window[0]
		window = append(window[1:], carry)
		return done
	})
	for i := range factors {
		z = append(z, func() R { return window[i] })
	}
	return z
}

// SetProduct sets z, which overlaps neither x nor y, to their product.
func (z Int) SetProduct(x, y Int) {
	for i, k := range x.Split(StripWidth) {
		sum, earlier := z.Part(i*StripWidth, y.Len), Zeros(y.Len)
		if i > 0 {
			earlier = sum.Words()
		}
		sum.Set(MulAdd(k.Words(), y.Words(), Zeros(k.Len), earlier))
	}
}
