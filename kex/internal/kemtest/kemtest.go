// Package kemtest has the tests that every research KEM must pass.
package kemtest

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha3"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
)

// An Exchange is one use of a key.
type Exchange struct {
	Key                hybrid.PrivateKey
	Ciphertext, Secret []byte
}

// A Source makes one request to the generator of a known-answer file.
type Source = func(n int) []byte

// Answers stands for a known-answer file, by SHA-256 digests in hexadecimal that may be cut short.
type Answers struct {
	Folder, File string // where it is among the outside vectors
	Records      int    // how many to reproduce
	First        string // the digests of pk, sk, ct and ss of the first record, with spaces between
	All          string // the digest of those fields of all the records
}

// Check reproduces the records. encode returns a private key as the file has it.
func (a Answers) Check(t *testing.T, exchange func(Source) Exchange, encode func(hybrid.PrivateKey) []byte) {
	names := []string{"pk", "sk", "ct", "ss"}
	seeds, all := testenv.KATSeeds(), sha256.New()
	var records [][][]byte
	for count := range a.Records {
		e := exchange(testenv.NewDRBG(seeds.Bytes(48)).Bytes)
		if got := must.Must(e.Key.Decapsulate(e.Ciphertext)); !bytes.Equal(got, e.Secret) {
			t.Errorf("record %d: decapsulated %x, want %x", count, got, e.Secret)
		}
		records = append(records, [][]byte{e.Key.PublicKey(), encode(e.Key), e.Ciphertext, e.Secret})
		all.Write(slices.Concat(records[count]...))
		if testing.Short() {
			break
		}
	}
	first := strings.Fields(a.First)
	for i, name := range names {
		if got := fmt.Sprintf("%.4x", sha256.Sum256(records[0][i])); got != first[i] {
			t.Errorf("%s of the first record has the digest %s, want %s", name, got, first[i])
		}
	}
	if got := fmt.Sprintf("%.16x", all.Sum(nil)); len(records) == a.Records && got != a.All {
		t.Errorf("the records have the digest %s, want %s", got, a.All)
	}
	t.Run("file", func(t *testing.T) {
		for count, record := range testenv.ReadRSP(t, a.Folder, a.File)[:len(records)] {
			for i, name := range names {
				if !bytes.Equal(records[count][i], record.Bytes(t, name)) {
					t.Fatalf("record %d: %s is wrong", count, name)
				}
			}
		}
	})
}

// Altered returns b with the first one bit from index i onward cleared, which keeps every coefficient in range.
func Altered(b []byte, i int) []byte {
	b = slices.Clone(b)
	for b[i] == 0 {
		i = (i + 1) % len(b)
	}
	b[i] &= b[i] - 1
	return b
}

// A Fault is a change to a public key or a ciphertext, and part of the error that it must give.
type Fault struct {
	want   string
	change func([]byte) []byte
}

// OutOfRange is for a KEM whose keys and ciphertexts begin with coefficients that do not fill their bits.
var OutOfRange = Fault{"not below", func(b []byte) []byte { return slices.Concat([]byte{0xFF, 0xFF}, b[2:]) }}

// BadInput checks altered ciphertexts, wrong lengths, and any further faults.
func BadInput(t *testing.T, kem hybrid.KEM, further ...Fault) {
	key := must.Must(kem.GenerateKey())
	secret, ciphertext, err := kem.Encapsulate(key.PublicKey())
	if err != nil {
		t.Fatal(err)
	}
	for i := range ciphertext {
		if got, err := key.Decapsulate(Altered(ciphertext, i)); err != nil || len(got) != len(secret) || bytes.Equal(got, secret) {
			t.Fatalf("a change at byte %d gives %x, %v; want another secret", i, got, err)
		}
	}
	for _, c := range append([]Fault{
		{"is 0 bytes, want", func([]byte) []byte { return nil }},
		{"bytes, want", func(b []byte) []byte { return b[1:] }},
		{"bytes, want", func(b []byte) []byte { return slices.Concat(b, []byte{0}) }},
	}, further...) {
		if _, _, err := kem.Encapsulate(c.change(key.PublicKey())); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("a bad public key gives the error %v, want %q", err, c.want)
		}
		if _, err := key.Decapsulate(c.change(ciphertext)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("a bad ciphertext gives the error %v, want %q", err, c.want)
		}
	}
	if text := fmt.Sprintf("%#v", key); len(text) > 40 {
		t.Errorf("the key prints as %.60s", text)
	}
}

// Fuzz gives each input to both parsers of a KEM. Only e's own ciphertext may yield e's secret.
func Fuzz(f *testing.F, kem hybrid.KEM, e Exchange) {
	f.Add(e.Key.PublicKey())
	f.Add(e.Ciphertext)
	f.Fuzz(func(t *testing.T, input []byte) {
		if _, ciphertext, err := kem.Encapsulate(input); err == nil && (len(input) != kem.PublicKeySize() || len(ciphertext) != kem.CiphertextSize()) {
			t.Errorf("a public key of %d bytes gave a ciphertext of %d", len(input), len(ciphertext))
		}
		if secret, err := e.Key.Decapsulate(input); bytes.Equal(secret, e.Secret) != bytes.Equal(input, e.Ciphertext) {
			t.Errorf("decapsulated %x, %v", secret, err)
		}
	})
}

// Fixed returns a source that gives the same bytes each time.
func Fixed() Source { return testenv.NewDRBG(make([]byte, 48)).Bytes }

// Timing compares decapsulation for one fixed exchange with random ones, and rejection with acceptance.
// The control leaks the time that it takes to hash leak bytes.
func Timing(t *testing.T, samples, leak int, exchange func(Source) Exchange) {
	timing.ByHand(t)
	secrets := func(fixed bool) Exchange {
		seed := make([]byte, 48)
		if !fixed {
			rand.Read(seed)
		}
		return exchange(testenv.NewDRBG(seed).Bytes)
	}
	rejection := func(rejected bool) Exchange {
		e := secrets(false)
		altered := Altered(e.Ciphertext, 0)
		if rejected {
			copy(e.Ciphertext, altered)
		}
		return e
	}
	decapsulate := func(e Exchange) { must.Must(e.Key.Decapsulate(e.Ciphertext)) }
	leaky := func(e Exchange) {
		if !bytes.Equal(must.Must(e.Key.Decapsulate(e.Ciphertext)), e.Secret) {
			sha3.Sum256(make([]byte, leak))
		}
	}
	type experiment = timing.Experiment[Exchange]
	t.Run("secrets", func(t *testing.T) { experiment{Samples: samples, Prepare: secrets, Run: decapsulate}.WantConstant(t) })
	t.Run("rejection", func(t *testing.T) { experiment{Samples: samples, Prepare: rejection, Run: decapsulate}.WantConstant(t) })
	t.Run("control", func(t *testing.T) { experiment{Samples: samples, Prepare: rejection, Run: leaky}.WantLeak(t) })
}

// Benchmark measures the three operations.
func Benchmark(b *testing.B, kem hybrid.KEM) {
	key := must.Must(kem.GenerateKey())
	_, ciphertext, err := kem.Encapsulate(key.PublicKey())
	if err != nil {
		b.Fatal(err)
	}
	Measure(b, func() { kem.GenerateKey() }, func() { kem.Encapsulate(key.PublicKey()) }, func() { key.Decapsulate(ciphertext) })
}

// Measure is [Benchmark] for a KEM of another shape.
func Measure(b *testing.B, generate, encapsulate, decapsulate func()) {
	names := []string{"keygen", "encapsulate", "decapsulate"}
	for i, operation := range []func(){generate, encapsulate, decapsulate} {
		b.Run(names[i], func(b *testing.B) {
			for b.Loop() {
				operation()
			}
		})
	}
}
