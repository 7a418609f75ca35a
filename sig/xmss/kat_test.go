package xmss

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/hex"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

var leaves = flag.Int("leaves", 128, "reproduce the known answers of the sets whose new keys have up to this many leaves")

// skipIfLarge leaves in a single tree and an index of 60 bits, unless the tests are short.
func skipIfLarge(t *testing.T, p *params) {
	always := p.name == "xmss_sha2_10_256" || p.name == "xmssmt_sha2_60_12_256"
	if p.firstLeaves() > *leaves && (!always || testing.Short()) {
		t.Skipf("needs -leaves %d", p.firstLeaves())
	}
}

func wantDigest(t *testing.T, b []byte, want string) {
	t.Helper()
	if sum := sha256.Sum256(b); hex.EncodeToString(sum[:16]) != want {
		t.Errorf("the digest is %x, want %s", sum[:16], want)
	}
}

// The digests are of pk and sm in liboqs's tests/KATs/sig_stfl/xmss, whose seeds
// come from NIST's generator. Each is the first half of a SHA-256.
func TestKnownAnswers(t *testing.T) {
	random := testenv.KATSeeds()
	seeds := slices.Concat(random.Bytes(2*n), random.Bytes(n))
	message := Must(hex.DecodeString("b338dd755d5618c464ab331f14de3dd4a358bba00d28fb35236741e902f7b248ce"))
	for _, v := range []struct{ name, digest string }{
		{"xmss_sha2_10_256", "51bc48635bac6a29f6350ee62585a875"},
		{"xmss_sha2_16_256", "6097c76e033c5bc11ab05e97afe8410b"},
		{"xmss_sha2_20_256", "0a5d798c3aebc16c2dbbbf5efea9920f"},
		{"xmss_shake_10_256", "40052b0ed140df62417037c46765d500"},
		{"xmss_shake_16_256", "e3edc5d4f82025ffc739a641f9447043"},
		{"xmss_shake_20_256", "fec3531ad110ce1fc0f94499d71cf85a"},
		{"xmssmt_sha2_20_2_256", "2c8e920924dd6c60d677cf00c7254ebe"},
		{"xmssmt_sha2_20_4_256", "c294373c6d0310b021301ec13c83448a"},
		{"xmssmt_sha2_40_2_256", "da6c1ef5f76524504b39eb3c2b8ee7dd"},
		{"xmssmt_sha2_40_4_256", "2a2ed9b79e5417964b1510e7195f578b"},
		{"xmssmt_sha2_40_8_256", "74f50f7e6b4a34484b5e98bd6bac1d5e"},
		{"xmssmt_sha2_60_12_256", "7333e2c1fbb28ddd1812e30cf27c8cf4"},
		{"xmssmt_sha2_60_3_256", "7aff5b421e7f48ef9df89ac63b378d2b"},
		{"xmssmt_sha2_60_6_256", "fd0f7e09980fe06e5ed1472acaa838e2"},
		{"xmssmt_shake_20_2_256", "dc88210d735e8772c3a4950589dea50d"},
		{"xmssmt_shake_20_4_256", "b38fa6000c396b1fcb811e6eab528fc3"},
		{"xmssmt_shake_40_2_256", "0634cc55a84d5289d391a621c7014777"},
		{"xmssmt_shake_40_4_256", "6dc0e50fd874a986a10442b14a8bd3cd"},
		{"xmssmt_shake_40_8_256", "8a5f78d05abda53cc64943ca1a3cb3aa"},
		{"xmssmt_shake_60_12_256", "7ca83b4db7e3245b1d7ba945f8aa5cc2"},
		{"xmssmt_shake_60_3_256", "cabb9e1dcb9072542b5cb66c945d23ad"},
		{"xmssmt_shake_60_6_256", "ad33a459fc8531de5a4384a164f248bb"},
	} {
		t.Run(v.name, func(t *testing.T) {
			skipIfLarge(t, paramsOf(v.name))
			k := deriveKey(paramsOf(v.name), (*[3 * n]byte)(seeds), nil)
			wantDigest(t, append(k.public.bytes(), Must(k.Sign(nil, message, nil))...), v.digest)
		})
	}
}

// Every file is verified, whatever its size. Those of SHAKE256 have seeds of
// their own, and so are reproduced here.
func TestKnownAnswerFiles(t *testing.T) {
	files := Must(filepath.Glob(filepath.Join(testenv.Vectors(t, "xmss"), "*_256.rsp")))
	if len(files) != 25 {
		t.Errorf("found %d of liboqs's 25 files", len(files))
	}
	for _, file := range files {
		name := strings.ToLower(strings.ReplaceAll(strings.TrimSuffix(filepath.Base(file), ".rsp"), "-", "_"))
		t.Run(name, func(t *testing.T) {
			text := string(Must(os.ReadFile(file)))
			field := func(name string) []byte {
				return Must(hex.DecodeString(regexp.MustCompile("(?m)^" + name + " = (\\w+)").FindStringSubmatch(text)[1]))
			}
			s, p := Named(name), paramsOf(name)
			if err := s.Verify(Must(s.ParsePublicKey(field("pk"))), field("msg"), field("sm")); err != nil {
				t.Error(err)
			}
			if p.firstLeaves() > *leaves || !strings.Contains(name, "shake256") {
				return
			}
			k := deriveKey(p, (*[3 * n]byte)(slices.Concat(field("sk")[4+p.indexSize():][:2*n], field("pk")[4+n:])), nil)
			if !bytes.Equal(k.public.bytes(), field("pk")) || !bytes.Equal(Must(k.Sign(nil, field("msg"), nil)), field("sm")) {
				t.Error("the public key or the signature differs")
			}
		})
	}
}

// The digests are of the public key and the signatures of "xmss" that the reference
// implementation (github.com/XMSS/xmss-reference) makes from the seeds 0, 1, ..., 95.
func TestLaterIndexes(t *testing.T) {
	edges, far40, far60 := []uint64{0, 1, 3, 4, 31, 32, 1023, 1024, 0x9abcd, 0xffffe}, []uint64{0x9abcdef012}, []uint64{0x9abcdef01234567}
	for _, v := range []struct {
		name    string
		indexes []uint64
		digest  string
	}{
		{"xmss_sha2_10_256", []uint64{0, 31, 32, 1022}, "f9b8e11cbd9d9de87e1d039bc28c5edf"},
		{"xmssmt_sha2_20_4_256", edges, "174d692f33fe1f1ab599aec18a419de1"},
		{"xmssmt_sha2_40_8_256", far40, "c37bb186f3182ed89bbe6a57709b11fb"},
		{"xmssmt_sha2_60_12_256", far60, "b4a1518fe37bfe592959badca50cc84c"},
		{"xmssmt_shake256_20_4_256", edges, "94e7d62f2fabeafce3aeee5a14b248f4"},
	} {
		t.Run(v.name, func(t *testing.T) {
			skipIfLarge(t, paramsOf(v.name))
			k := testKey(v.name)
			all := k.public.bytes()
			for _, index := range v.indexes {
				skipTo(k, index)
				all = append(all, Must(k.Sign(nil, []byte("xmss"), nil))...)
			}
			wantDigest(t, all, v.digest)
		})
	}
}

// sparseSignature signs with a key of any height in milliseconds. Only the leaves
// that it uses are real, and their neighbours are noise, which a verifier cannot tell.
func sparseSignature(p *params, index uint64, message []byte) (*publicKey, []byte) {
	k, trees, noise := newPrivateKey(&publicKey{params: p}, secrets{}), p.newTrees(), sha3.NewSHAKE128()
	noise.Read(k.public.seed[:])
	h := k.public.hasher()
	for layer, t := range trees {
		for _, row := range [][]node{t.roots, t.leaves} {
			for i := range row {
				noise.Read(row[i][:])
			}
		}
		id, leaf := p.locate(index, layer)
		t.leaves[int(leaf)%len(t.leaves)] = h.leaf(&k.secret().seed, id, leaf)
		t.roots[leaf>>p.subtreeHeight()], _ = h.climb(t.leaves, id, 0, leaf)
		k.public.root, _ = h.authenticate(t, id, leaf)
	}
	return k.public, k.signAt(index, trees, message)
}

// The reference implementation accepted each of the keys and signatures that the digest covers.
func TestVerifyEverySet(t *testing.T) {
	var all []byte
	message := []byte("xmss")
	for _, s := range All() {
		p := paramsOf(s.Name())
		public, signature := sparseSignature(p, p.capacity()/3*2, message)
		all = slices.Concat(all, public.bytes(), signature)
		if err := s.Verify(Must(s.ParsePublicKey(public.bytes())), message, signature); err != nil {
			t.Error(err)
		}
		if s.Verify(public, message[1:], signature) == nil {
			t.Errorf("%s verifies another message", s.Name())
		}
	}
	wantDigest(t, all, "172866210ea6d221d328c1ee77111716")
}
