package newhope

import (
	"encoding/binary"

	"github.com/hybridtls/hybridtls/internal/asm/keccak"
	"github.com/hybridtls/hybridtls/kex/internal/packing"
)

const (
	coefficientBits = 14
	compressedBits  = 3
	messageBits     = 8 * seedSize

	chunk = 64 // the samplers take this many coefficients from each stream
)

// A publicKey is a key of NewHope-CPA-PKE (Section 1.2.1), with its seed expanded.
type publicKey struct {
	*scheme
	encoded []byte
	hash    [seedSize]byte // of encoded
	a, b    poly           // â and b̂
}

// generate is NewHope-CPA-PKE.Gen (Algorithm 1).
func (k *privateKey) generate(seed []byte) {
	var z [2 * seedSize]byte
	shake(z[:], []byte{domainKey}, seed)
	publicSeed, noiseSeed := z[:seedSize], z[seedSize:]
	a, b, s := k.a[:k.n], k.b[:k.n], k.secret[:k.n]
	genAVarTime(a, publicSeed)
	sample(s, noiseSeed, 0)
	sample(b, noiseSeed, 1)
	k.ring().ntt(s)
	k.ring().ntt(b)
	mulAdd(b, a, s)
	k.encoded = packing.Append(make([]byte, 0, k.PublicKeySize()), b, coefficientBits)
	k.encoded = append(k.encoded, publicSeed...)
}

// decode expands k.encoded, and reports whether its coefficients are in range.
func (k *publicKey) decode() bool {
	if !packing.Read(k.b[:k.n], k.encoded, coefficientBits, q) {
		return false
	}
	genAVarTime(k.a[:k.n], k.encoded[k.polySize():])
	return true
}

// encrypt is NewHope-CPA-PKE.Encrypt (Algorithm 2).
func (k *publicKey) encrypt(message *[seedSize]byte, coin []byte) []byte {
	var polys [3]poly
	t, u, v := polys[0][:k.n], polys[1][:k.n], polys[2][:k.n]
	sample(t, coin, 0)
	sample(u, coin, 1)
	k.ring().ntt(t)
	k.ring().ntt(u)
	mulAdd(u, k.a[:k.n], t)
	ciphertext := packing.Append(make([]byte, 0, k.CiphertextSize()), u, coefficientBits)

	mulAdd(v, k.b[:k.n], t)
	k.ring().inverseNTT(v)
	noise := u
	sample(noise, coin, 2)
	for i := range v {
		bit := uint32(message[i/8%seedSize]) >> (i % 8) & 1 // Encode (Algorithm 10)
		sum := reduce(v[i] + noise[i] + -bit&(q/2))
		v[i] = quotient(sum<<compressedBits+q/2) % (1 << compressedBits) // Compress (Algorithm 12)
	}
	return packing.Append(ciphertext, v, compressedBits)
}

// decrypt is NewHope-CPA-PKE.Decrypt (Algorithm 3). Whether it succeeds depends on the ciphertext alone.
func (k *privateKey) decrypt(ciphertext []byte) (message [seedSize]byte, ok bool) {
	var polys [3]poly
	u, h, product := polys[0][:k.n], polys[1][:k.n], polys[2][:k.n]
	if !packing.Read(u, ciphertext, coefficientBits, q) {
		return message, false
	}
	packing.Read(h, ciphertext[k.polySize():], compressedBits, 1<<compressedBits)
	mulAdd(product, u, k.secret[:k.n])
	k.ring().inverseNTT(product)

	// Decode (Algorithm 11): a bit is one if its coefficients are, on average, within q/4 of q/2.
	threshold := int32(k.n / messageBits * q / 4)
	for bit := range messageBits {
		var distance int32
		for i := bit; i < k.n; i += messageBits {
			decompressed := (h[i]*q + 1<<(compressedBits-1)) >> compressedBits
			offset := int32(reduce(decompressed+q-product[i])) - q/2
			sign := offset >> 31
			distance += (offset ^ sign) - sign
		}
		message[bit/8] |= byte(uint32(distance-threshold)>>31) << (bit % 8)
	}
	return message, true
}

// sample draws from the centred binomial distribution ψ₈ (Algorithm 4). It leaves q added to each coefficient.
func sample(p []uint32, seed []byte, nonce byte) {
	var streams [2 * len(poly{})]byte
	keccak.SHAKE256.Numbered(streams[:2*len(p)], 2*chunk, append(append(make([]byte, 0, seedSize+1), seed...), nonce))
	for j := 0; j < len(p); j += 4 {
		// Count the bits of eight bytes at once. bits.OnesCount8 may use a table.
		w := binary.LittleEndian.Uint64(streams[2*j:])
		w -= w >> 1 & 0x5555555555555555
		w = w&0x3333333333333333 + w>>2&0x3333333333333333
		w = (w + w>>4) & 0x0F0F0F0F0F0F0F0F
		w = w&0x00FF00FF00FF00FF + q*0x0001000100010001 - w>>8&0x00FF00FF00FF00FF
		out := p[j:][:4]
		out[0], out[1], out[2], out[3] = uint32(w)&0xFFFF, uint32(w)>>16, uint32(w>>32)&0xFFFF, uint32(w>>48)
	}
}

// genAVarTime is GenA (Algorithm 5). Its time depends on the seed, which is public.
func genAVarTime(a []uint32, seed []byte) {
	const block = int(keccak.SHAKE128) // nearly always enough for a stream
	var streams [len(poly{}) / chunk * block]byte
	acceptVarTime(a, seed, streams[:len(a)/chunk*block])
}

// acceptVarTime divides streams among the chunks of a. If one runs out, it starts again with longer ones.
func acceptVarTime(a []uint32, seed, streams []byte) {
	size := len(streams) / (len(a) / chunk)
	keccak.SHAKE128.Numbered(streams, size, seed)
	for i := range len(a) / chunk {
		missing, stream := a[i*chunk:][:chunk], streams[i*size:][:size]
		for ; len(missing) > 0 && len(stream) >= 2; stream = stream[2:] {
			if value := uint32(binary.LittleEndian.Uint16(stream)); value < 5*q {
				missing[0], missing = reduce(value), missing[1:]
			}
		}
		if len(missing) > 0 {
			acceptVarTime(a, seed, make([]byte, 2*len(streams)))
			return
		}
	}
}
