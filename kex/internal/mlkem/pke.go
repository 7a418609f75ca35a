package mlkem

import (
	"bytes"
	"sync"
)

const (
	maxK          = 4
	eta2          = 2
	encodedSize   = 384 // of a poly with 12 bits to a coefficient
	maxCiphertext = 1568
)

// A workspace is the memory for one operation. It is pooled, and zero when idle.
// It holds no pointers, so the allocator aligns it for vectors.
type workspace struct {
	matrix     [maxK * maxK]poly
	t, y       [maxK]poly
	sum, term  poly
	noise      [2*maxK + 1][64 * 3]byte
	sponges    sponges
	packed     packed
	entrySeeds [maxK * maxK][34]byte
	noiseSeeds [2*maxK + 1][33]byte
	h          [32]byte
	text       [32 + maxCiphertext]byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func newWorkspace() *workspace { return workspaces.Get().(*workspace) }

func (w *workspace) release() {
	*w = workspace{}
	workspaces.Put(w)
}

// An encryptionKey is a public key of K-PKE, expanded.
type encryptionKey struct {
	transposed []poly // Â, column after column
	t          []poly
}

// sampleMatrix adds the tasks that make the transpose of Â (Algorithm 13, lines 3 to 7).
func (s *Scheme) sampleMatrix(w *workspace, tasks []task, transposed []poly, rho []byte) []task {
	for i := range s.k {
		for j := range s.k {
			at := j*s.k + i
			seed := append(append(w.entrySeeds[at][:0], rho...), byte(j), byte(i))
			tasks = append(tasks, sampleNTT(&transposed[at], seed))
		}
	}
	return tasks
}

// prf returns the task that makes the bytes for noise polynomial number i.
func (w *workspace) prf(eta int, seed []byte, i int) task {
	return shake256(w.noise[i][:64*eta], append(append(w.noiseSeeds[i][:0], seed...), byte(i)))
}

// samplePolyCBD is Algorithm 8, on the bytes that prf has made.
func (w *workspace) samplePolyCBD(f *poly, eta, i int) {
	w.decode(f, w.noise[i][:], 2*eta)
	binomial(f, eta)
}

// encode appends ByteEncode_d(f).
func (w *workspace) encode(b []byte, f *poly, d int) []byte {
	pack(&w.packed, f, d)
	return append(b, w.packed[:32*d]...)
}

// decode sets f from the first 32d bytes of b.
func (w *workspace) decode(f *poly, b []byte, d int) {
	copy(w.packed[:], b[:32*d])
	unpack(f, &w.packed, d)
}

// decodeVector sets t from an encapsulation key, and reports whether the key passes
// the modulus check (Section 7.2).
func (w *workspace) decodeVector(t []poly, ek []byte) bool {
	clear(w.term[:])
	for i := range t {
		encoded := ek[i*encodedSize:][:encodedSize]
		w.decode(&t[i], encoded, 12)
		add(&t[i], &w.term)
		pack(&w.packed, &t[i], 12)
		if !bytes.Equal(w.packed[:encodedSize], encoded) {
			return false
		}
	}
	return true
}

// generate is K-PKE.KeyGen (Algorithm 13) from line 2. It fills key and secret, and returns ek.
func (s *Scheme) generate(w *workspace, key encryptionKey, secret []poly, rho, sigma []byte) []byte {
	tasks := s.sampleMatrix(w, make([]task, 0, maxK*maxK+2*maxK), key.transposed, rho)
	for i := range 2 * s.k {
		tasks = append(tasks, w.prf(s.eta1, sigma, i))
	}
	w.sponges.run(tasks)
	for i := range secret {
		w.samplePolyCBD(&secret[i], s.eta1, i)
		ntt(&secret[i])
	}
	ek, row := make([]byte, 0, s.PublicKeySize()), w.y[:s.k]
	for i := range key.t {
		for j := range row {
			row[j] = key.transposed[j*s.k+i]
		}
		innerProduct(&key.t[i], row, secret)
		w.samplePolyCBD(&w.term, s.eta1, s.k+i)
		ntt(&w.term)
		add(&key.t[i], &w.term)
		ek = w.encode(ek, &key.t[i], 12)
	}
	return append(ek, rho...)
}

// encrypt is K-PKE.Encrypt (Algorithm 14) from line 9. It appends the ciphertext to c.
func (s *Scheme) encrypt(w *workspace, c []byte, key encryptionKey, m, r []byte) []byte {
	tasks := make([]task, 0, 2*maxK+1)
	for i := range s.k {
		tasks = append(tasks, w.prf(s.eta1, r, i))
	}
	for i := range s.k + 1 {
		tasks = append(tasks, w.prf(eta2, r, s.k+i))
	}
	w.sponges.run(tasks)
	y := w.y[:s.k]
	for i := range y {
		w.samplePolyCBD(&y[i], s.eta1, i)
		ntt(&y[i])
	}
	noisyProduct := func(row []poly, i int) {
		innerProduct(&w.sum, row, y)
		inverseNTT(&w.sum)
		w.samplePolyCBD(&w.term, eta2, s.k+i)
		add(&w.sum, &w.term)
	}
	for i := range s.k {
		noisyProduct(key.transposed[i*s.k:][:s.k], i)
		compress(&w.sum, s.du)
		c = w.encode(c, &w.sum, s.du)
	}
	noisyProduct(key.t, s.k)
	w.decode(&w.term, m, 1)
	decompress(&w.term, 1)
	add(&w.sum, &w.term)
	compress(&w.sum, s.dv)
	return w.encode(c, &w.sum, s.dv)
}

// decrypt is K-PKE.Decrypt (Algorithm 15). It appends the message to m.
func (s *Scheme) decrypt(w *workspace, m []byte, secret []poly, c []byte) []byte {
	u := w.y[:s.k]
	for i := range u {
		w.decode(&u[i], c[32*s.du*i:], s.du)
		decompress(&u[i], s.du)
		ntt(&u[i])
	}
	innerProduct(&w.term, secret, u)
	inverseNTT(&w.term)
	w.decode(&w.sum, c[32*s.du*s.k:], s.dv)
	decompress(&w.sum, s.dv)
	sub(&w.sum, &w.term)
	compress(&w.sum, 1)
	return w.encode(m, &w.sum, 1)
}
