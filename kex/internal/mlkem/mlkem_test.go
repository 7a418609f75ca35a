package mlkem

import (
	"bytes"
	"compress/gzip"
	"crypto/sha3"
	"encoding/hex"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cloudflare/circl/kem"
	"github.com/cloudflare/circl/kem/mlkem/mlkem1024"
	"github.com/cloudflare/circl/kem/mlkem/mlkem512"
	"github.com/cloudflare/circl/kem/mlkem/mlkem768"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
)

var oracles = map[*Scheme]kem.Scheme{MLKEM512: mlkem512.Scheme(), MLKEM768: mlkem768.Scheme(), MLKEM1024: mlkem1024.Scheme()}

// expanded returns the decapsulation key as Algorithm 16 encodes it.
func (k *privateKey) expanded() (dk []byte) {
	w := new(workspace)
	for _, f := range k.secret {
		add(&f, new(poly))
		dk = w.encode(dk, &f, 12)
	}
	h := sha3.Sum256(k.ek)
	return slices.Concat(dk, k.ek, h[:], k.z[:])
}

func (s *Scheme) parseExpanded(dk []byte) *privateKey {
	w, key := new(workspace), s.newPrivateKey(dk[len(dk)-32:])
	key.ek = dk[encodedSize*s.k:][:s.PublicKeySize()]
	w.decodeVector(key.secret, dk)
	w.decodeVector(key.t, key.ek)
	w.sponges.run(s.sampleMatrix(w, nil, key.transposed, key.ek[encodedSize*s.k:]))
	return key
}

func TestErase(t *testing.T) {
	for s := range oracles {
		key := s.deriveKey(RandomBytes(32), RandomBytes(32))
		memory := *key.memory
		key.Erase()
		key.Erase() // which must not hand the memory out twice
		WantEqual(t, "a secret is left", key.z != [32]byte{} || slices.ContainsFunc(memory, func(f poly) bool { return f != poly{} }), false)
		WantError(t, ErrorOf(key.Decapsulate(make([]byte, s.CiphertextSize()))), "already served")
		for _, next := range []hybrid.PrivateKey{Must(s.GenerateKey()), Must(s.GenerateKey())} {
			shared, c, _ := s.Encapsulate(next.PublicKey())
			WantEqual(t, "a later key works", bytes.Equal(Must(next.Decapsulate(c)), shared), true)
		}
	}
}

// There are enough rounds to meet entries of Â that need a fourth block of SHAKE128.
func TestAgreesWithCircl(t *testing.T) {
	rounds := 10
	if Accelerated && !testing.Short() {
		rounds = 500
	}
	for s, oracle := range oracles {
		for i := range rounds {
			seed, m := RandomBytes(64), RandomBytes(32)
			key := s.deriveKey(seed[:32], seed[32:])
			public, private := oracle.DeriveKeyPair(seed)
			if !bytes.Equal(key.expanded(), Must(private.MarshalBinary())) {
				t.Fatalf("%s: the keys of seed %x differ", s.name, seed)
			}
			wantText, want, _ := oracle.EncapsulateDeterministically(public, m)
			shared, c, err := s.encapsulate(key.ek, m)
			if err != nil || !bytes.Equal(shared, want) || !bytes.Equal(c, wantText) || !bytes.Equal(Must(key.Decapsulate(c)), want) {
				t.Fatalf("%s: seed %x and message %x give another result (%v)", s.name, seed, m, err)
			}
			c[i*len(c)/rounds] ^= 1 << (i % 8)
			for _, c := range [][]byte{c, RandomBytes(len(c))} {
				got := Must(key.Decapsulate(c))
				if !bytes.Equal(got, Must(oracle.Decapsulate(private, c))) || !bytes.Equal(got, sha3.SumSHAKE256(slices.Concat(seed[32:], c), 32)) {
					t.Fatalf("%s: seed %x does not reject %x implicitly", s.name, seed, c)
				}
			}
		}
	}
}

func TestModulusCheck(t *testing.T) {
	for s := range oracles {
		w, good := new(workspace), s.deriveKey(RandomBytes(32), RandomBytes(32))
		for i := range n * s.k {
			for _, value := range []int16{q - 1, q, 4095} {
				f, ek := good.t[i/n], slices.Clone(good.ek)
				f[i%n] = value
				w.encode(ek[:i/n*encodedSize], &f, 12)
				if value < q && i%61 != 0 {
					continue
				}
				if _, _, err := s.Encapsulate(ek); (err == nil) != (value < q) {
					t.Fatalf("%s: coefficient %d is %d, and the error is %v", s.name, i, value, err)
				}
			}
		}
	}
}

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// TestACVP runs NIST's vectors, which come with circl's module.
func TestACVP(t *testing.T) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/cloudflare/circl").Output()
	if err != nil {
		t.Skip("cannot find circl's module: ", err)
	}
	schemes, counts := make(map[string]*Scheme), make(map[string]int)
	for s := range oracles {
		schemes[s.name] = s
	}
	for _, mode := range []string{"keyGen", "encapDecap"} {
		var prompt, answers struct {
			TestGroups []struct {
				ParameterSet, Function string
				DK                     hexBytes
				Tests                  []struct{ D, Z, EK, DK, M, C, K hexBytes }
			}
		}
		for name, into := range map[string]any{"prompt": &prompt, "expectedResults": &answers} {
			file := Must(os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "kem/mlkem/testdata", "ML-KEM-"+mode+"-FIPS203", name+".json.gz")))
			Succeed(json.NewDecoder(Must(gzip.NewReader(bytes.NewReader(file)))).Decode(into))
		}
		for i, group := range prompt.TestGroups {
			s := schemes[group.ParameterSet]
			for j, in := range group.Tests {
				var ok bool
				switch want := answers.TestGroups[i].Tests[j]; group.Function {
				case "encapsulation":
					shared, c, _ := s.encapsulate(in.EK, in.M)
					ok = bytes.Equal(shared, want.K) && bytes.Equal(c, want.C)
				case "decapsulation":
					ok = bytes.Equal(Must(s.parseExpanded(group.DK).Decapsulate(in.C)), want.K)
				default:
					key := s.deriveKey(in.D, in.Z)
					ok = bytes.Equal(key.ek, want.EK) && bytes.Equal(key.expanded(), want.DK)
				}
				if counts[group.Function]++; !ok {
					t.Errorf("%s: case %d of group %d fails", mode, j, i)
				}
			}
		}
	}
	if len(counts) != 3 {
		t.Errorf("ran only %v", counts)
	}
}

// The public key is the same throughout, because expanding it may take any time.
func TestTiming(t *testing.T) {
	timing.ByHand(t)
	type input struct {
		key  *privateKey
		m, c []byte
	}
	s := MLKEM768
	key := s.deriveKey(RandomBytes(32), RandomBytes(32))
	_, valid, _ := s.Encapsulate(key.ek)
	experiment := func(run func(input), vary func(in *input, fixed bool)) timing.Experiment[input] {
		return timing.Experiment[input]{Samples: 20000, Run: run, Prepare: func(fixed bool) input {
			own := *key
			own.secret = slices.Clone(key.secret)
			in := input{&own, RandomBytes(32), slices.Clone(valid)}
			vary(&in, fixed)
			return in
		}}
	}
	decapsulate := func(in input) { Must(in.key.Decapsulate(in.c)) }
	rejection := func(in *input, fixed bool) {
		if other := RandomBytes(len(in.c)); !fixed {
			copy(in.c, other)
		}
	}
	t.Run("rejection", func(t *testing.T) { experiment(decapsulate, rejection).WantConstant(t) })
	t.Run("secret", func(t *testing.T) {
		experiment(decapsulate, func(in *input, fixed bool) {
			for i := range in.key.secret {
				if in.key.secret[i] = randomPoly(0, q-1); fixed {
					clear(in.key.secret[i][:])
				}
			}
		}).WantConstant(t)
	})
	t.Run("message", func(t *testing.T) {
		experiment(func(in input) { s.encapsulate(key.ek, in.m) }, func(in *input, fixed bool) {
			if fixed {
				clear(in.m)
			}
		}).WantConstant(t)
	})
	// The control computes J only when it rejects.
	t.Run("control", func(t *testing.T) {
		experiment(func(in input) {
			if decapsulate(in); !bytes.Equal(in.c, valid) {
				sha3.SumSHAKE256(in.c[:32], 32)
			}
		}, rejection).WantLeak(t)
	})
}

func BenchmarkMLKEM768(b *testing.B) {
	key := Must(MLKEM768.GenerateKey())
	_, c, _ := MLKEM768.Encapsulate(key.PublicKey())
	for name, run := range map[string]func(){
		"keygen":      func() { MLKEM768.GenerateKey() },
		"encapsulate": func() { MLKEM768.Encapsulate(key.PublicKey()) },
		"decapsulate": func() { key.Decapsulate(c) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
