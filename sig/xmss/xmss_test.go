package xmss

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
	"github.com/hybridtls/hybridtls/sig"
)

const quick = "xmssmt_sha2_20_4_256"

func paramsOf(name string) *params { return Named(name).(*scheme).sets[0] }

func testKey(name string) *privateKey {
	var seeds [3 * n]byte
	for i := range seeds {
		seeds[i] = byte(i)
	}
	return deriveKey(paramsOf(name), &seeds, nil)
}

// skipTo spends all the indexes below next, and leaves the trees as signing would have.
func skipTo(k *privateKey, next uint64) {
	k.store.Update(func(b []byte) ([]byte, error) {
		s := Must(k.decodeState(b))
		k.public.advance(s.trees, &k.secret().seed, max(s.next, 1)-1, max(next, 1)-1)
		return k.encodeState(state{next, s.trees}), nil
	})
}

func TestExhaustion(t *testing.T) {
	k := testKey(quick)
	skipTo(k, 1<<20-2)
	for left := uint64(2); left > 0; left-- {
		if got := Must(k.SignaturesLeft()); got != left {
			t.Errorf("%d signatures left, want %d", got, left)
		}
		Must(k.Sign(nil, nil, nil))
	}
	for range 2 {
		if _, err := k.Sign(nil, nil, nil); !errors.Is(err, ErrExhausted) || Must(k.SignaturesLeft()) != 0 {
			t.Errorf("an exhausted key gives the error %v", err)
		}
	}
}

func TestSignAtOnce(t *testing.T) {
	k := testKey(quick)
	indexes := make([]byte, 40)
	var signers sync.WaitGroup
	for i := range indexes {
		signers.Go(func() { indexes[i] = Must(k.Sign(nil, nil, nil))[2] })
	}
	signers.Wait()
	if slices.Sort(indexes); len(slices.Compact(indexes)) != 40 {
		t.Errorf("the indexes are %v", indexes)
	}
}

// A subtree's worth of signatures costs one more leaf each, and not a tree.
func TestSigningDoesNotRebuildTheTree(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a tree of 1,024 leaves")
	}
	k := testKey("xmss_sha2_10_256")
	counted, hashes := *k.public.params, 0
	counted.sum = func(b []byte) node { hashes++; return paramsOf(counted.name).sum(b) }
	k.public.params = &counted
	k.public.hasher().leaf(new(node), treeID{}, 0)
	leaf := hashes
	for range 64 {
		Must(k.Sign(nil, nil, nil))
	}
	if each := (hashes - leaf) / 64; each > 2*leaf {
		t.Errorf("a signature takes %d hashes, and a leaf %d", each, leaf)
	}
}

type failingStore struct{ memoryStore }

func (f *failingStore) Update(change func([]byte) ([]byte, error)) error {
	change(f.state)
	return errors.New("disk full")
}

func TestOnlyTheHolderOfTheStateSigns(t *testing.T) {
	s, k := Named(quick), testKey(quick)
	parse := func(store sig.StateStore) sig.StatefulKey {
		parsed := Must(s.ParsePrivateKey(Must(s.MarshalPrivateKey(k)))).(sig.StatefulKey)
		Succeed(parsed.UseStore(store))
		return parsed
	}
	WantError(t, ErrorOf(s.Sign(parse(nil), nil)), "no record")
	WantError(t, ErrorOf(parse(nil).SignaturesLeft()), "no record")
	WantError(t, k.UseStore(new(memoryStore)), "already has a state")
	WantError(t, ErrorOf(k.Sign(nil, make([]byte, 32), crypto.SHA256)), "digest")

	first := Must(k.TakeState())
	WantError(t, ErrorOf(k.TakeState()), "only once")
	WantError(t, ErrorOf(s.Sign(k, nil)), "no record")

	failing := parse(&failingStore{memoryStore{first}})
	WantError(t, ErrorOf(s.Sign(failing, nil)), "disk full")
	WantError(t, ErrorOf(failing.TakeState()), "only a new key")

	for _, i := range []int{0, 7, 8, len(first) / 2, len(first) - 1} {
		altered := bytes.Clone(first)
		altered[i] ^= 1
		WantError(t, ErrorOf(s.Sign(parse(&memoryStore{altered}), nil)), "altered")
	}
	WantError(t, ErrorOf(s.Sign(parse(&memoryStore{Must(Must(s.GenerateKey()).(sig.StatefulKey).TakeState())}), nil)), "another key's")

	store := &memoryStore{first}
	loaded := parse(store)
	Must(s.Sign(loaded, nil))
	store.state = first
	WantError(t, ErrorOf(s.Sign(loaded, nil)), "gone back")
}

func TestFaultySignatureIsWithheld(t *testing.T) {
	k := testKey(quick)
	s := Must(k.decodeState(Must(k.store.Load())))
	s.trees[0].leaves[0][0] ^= 1
	k.store = &memoryStore{k.encodeState(state{1, s.trees})}
	WantError(t, ErrorOf(k.Sign(nil, nil, nil)), "withheld")
}

func TestRejections(t *testing.T) {
	s, k := Named(quick), testKey(quick)
	signature := Must(s.Sign(k, nil))
	for i := 0; i < len(signature); i += 97 {
		damaged := bytes.Clone(signature)
		damaged[i] ^= 1
		WantError(t, s.Verify(k.public, nil, damaged), "invalid")
	}
	WantError(t, s.Verify(k.public, nil, signature[1:]), "9250 bytes, want 9251")
	WantError(t, s.Verify(k.public, nil, append(signature, 0)), "9252 bytes")
	signature[0] |= 0x10
	WantError(t, s.Verify(k.public, nil, signature), "the last is 1048575")

	other := Named("xmssmt_sha2_20_2_256")
	WantError(t, other.Verify(k.public, nil, signature), "not a key for")
	WantError(t, ErrorOf(other.Sign(k, nil)), "not a key for")
	WantError(t, ErrorOf(other.ParsePublicKey(k.public.bytes())), "set 0x2 is not supported")
	WantError(t, ErrorOf(s.ParsePublicKey(make([]byte, 132))), "132 bytes, want 68")
	WantError(t, ErrorOf(s.ParsePrivateKey(make([]byte, 136))), "not in our format")
	for i := range privateKeySize {
		damaged := k.bytes()
		damaged[i] ^= 1
		WantError(t, ErrorOf(sig.Family(s).ParsePrivateKey(damaged)), "xmss: ")
	}
	if !sig.Family(other).Accepts(k.public) || sig.Family(Named("xmss_sha2_16_256")).Accepts(k.public) {
		t.Error("the key is of the wrong family")
	}
	WantError(t, ErrorOf(sig.Family(s).GenerateKey()), "needs a parameter set")
	if text := fmt.Sprintf("%v %+v", k, k); strings.Contains(text, "1 2 3 4 5") {
		t.Errorf("printing shows the seed: %s", text)
	}
}

func TestProgress(t *testing.T) {
	var steps []int
	Must(sig.WithProgress(Named(quick), func(done, total int) { steps = append(steps, 32*done/total) }).GenerateKey())
	if len(steps) != 32 || !slices.IsSorted(steps) || steps[0] != 1 || steps[31] != 32 {
		t.Errorf("the steps are %v", steps)
	}
}

func FuzzKeys(f *testing.F) {
	k := testKey(quick)
	f.Add(k.bytes())
	f.Add(k.public.bytes())
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, s := range []sig.X509Scheme{sig.Family(Named("xmss_sha2_10_256")), sig.Family(Named(quick))} {
			if key, err := s.ParsePublicKey(b); err == nil && !bytes.Equal(Must(s.MarshalPublicKey(key)), b) {
				t.Error("the public key changed when written")
			}
			if key, err := s.ParsePrivateKey(b); err == nil && !bytes.Equal(Must(s.MarshalPrivateKey(key)), b) {
				t.Error("the private key changed when written")
			}
		}
	})
}

func FuzzVerify(f *testing.F) {
	public, valid := sparseSignature(paramsOf("xmss_sha2_10_256"), 700, nil)
	f.Add([]byte{}, valid)
	f.Fuzz(func(t *testing.T, message, signature []byte) {
		if err := public.verify(message, signature); (err == nil) != (len(message) == 0 && bytes.Equal(signature, valid)) {
			t.Errorf("the error is %v", err)
		}
	})
}

func FuzzState(f *testing.F) {
	k := testKey(quick)
	valid := Must(k.TakeState())
	f.Add(valid)
	f.Fuzz(func(t *testing.T, b []byte) {
		if s, err := k.decodeState(b); (err == nil) != bytes.Equal(b, valid) || err == nil && !bytes.Equal(k.encodeState(s), b) {
			t.Errorf("the error is %v", err)
		}
	})
}

// The secret seed reaches nothing but wotsAt. The control lets it choose the lengths of the chains.
func TestTiming(t *testing.T) {
	timing.ByHand(t)
	for _, name := range []string{"xmss_sha2_10_256", "xmss_shake256_10_256"} {
		h := (&publicKey{params: paramsOf(name)}).hasher()
		experiment := timing.Experiment[*node]{Samples: 5000, Prepare: func(fixed bool) *node {
			secret := new(node)
			if rand.Read(secret[:]); fixed {
				clear(secret[:])
			}
			return secret
		}}
		t.Run(name, func(t *testing.T) {
			experiment.Run = func(secret *node) { h.wotsAt(secret, treeID{}, 0, digits(node{0x5a, 0xff})) }
			experiment.WantConstant(t)
		})
		t.Run(name+"/control", func(t *testing.T) {
			experiment.Run = func(secret *node) { h.wotsAt(secret, treeID{}, 0, digits(node{0x5a, 0xff, secret[0]})) }
			experiment.WantLeak(t)
		})
	}
}

func eachSet(b *testing.B, run func(*testing.B, *params)) {
	for _, name := range []string{"xmss_sha2_10_256", "xmss_shake256_10_256", "xmssmt_sha2_20_2_256", "xmss_sha2_16_256"} {
		b.Run(name, func(b *testing.B) { run(b, paramsOf(name)) })
	}
}

func BenchmarkGenerateKey(b *testing.B) {
	eachSet(b, func(b *testing.B, p *params) {
		for b.Loop() {
			testKey(p.name)
		}
	})
}

// BenchmarkSign keeps the state in memory, and includes the check of each signature.
// A run of 1,024 signatures or more has its fair share of new subtrees.
func BenchmarkSign(b *testing.B) {
	eachSet(b, func(b *testing.B, p *params) {
		k := testKey(p.name)
		first := Must(k.store.Load())
		for b.Loop() {
			if _, err := k.Sign(nil, make([]byte, 32), nil); errors.Is(err, ErrExhausted) {
				k.store, k.floor = &memoryStore{first}, 0
			} else if err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	eachSet(b, func(b *testing.B, p *params) {
		var public *publicKey
		var signatures [32][]byte // since the time varies with the digest
		for i := range signatures {
			public, signatures[i] = sparseSignature(p, 0, []byte{byte(i)})
		}
		for i := 0; b.Loop(); i = (i + 1) % len(signatures) {
			if err := public.verify([]byte{byte(i)}, signatures[i]); err != nil {
				b.Fatal(err)
			}
		}
	})
}
