package falcon

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

// The SHA-256 digests of the files from liboqs 0.16.0's KAT generator: whole, of
// the first two records, and (shortened) of three fields of the first.
var knownAnswers = []struct {
	scheme                        *Scheme
	file, whole, firstTwo, fields string
}{
	{
		falcon512, "falcon-512.rsp",
		"f4f23c1153682007d5dec02c35e47061c17900fcf0adb3fd0437f1988fa13655",
		"4b6b8286895448d3b1003f486d453232865c8d93930095c9fcd10c2c7850b550",
		"pk:e74cb05c857846d8 sk:0dfaaa352b950594 sm:678f1e9f7b458b00",
	},
	{
		falconPadded512, "falcon-padded-512.rsp",
		"362ecc0537ca1fe25143fb7ccb04de8ee7703469d13ebcf311ab124a5c374a65",
		"d24730b99460583af9955793e12209afb06f56c80834fcbf674dafc5b2c2e577",
		"pk:e74cb05c857846d8 sk:0dfaaa352b950594 sm:aa46a403495cecd8",
	},
	{
		falcon1024, "falcon-1024.rsp",
		"46f9682ebf6fd31bae60c3191ed1a6c56aa09fb4945a266f86732a90c6c4db67",
		"8f0f68ed20522209ae673e62704754af2bf72f701df80eee8c080e9b61a67cbe",
		"pk:f392083048bb1bc0 sk:5b93be961746f89a sm:a5c6c631bcf28122",
	},
	{
		falconPadded1024, "falcon-padded-1024.rsp",
		"907a4931ddc2ce8360478a45f1bffededd6a04015b00233ecd851a62ecba06c1",
		"777cf7c08d3cf484c342f2bed16f70f9042f9ded8a18aebd205c531e2b8440d5",
		"pk:f392083048bb1bc0 sk:5b93be961746f89a sm:6bb07432d79b1bcd",
	},
}

// In these records the reference's solver gives up on a candidate that has a
// solution. Ours solves it, so the file's key is the second one that we find.
var secondKey = map[int][]int{512: {50}, 1024: {1, 14, 25, 35, 42, 61, 65, 83, 90, 94}}

func shake(seed []byte) *sha3.SHAKE {
	random := sha3.NewSHAKE256()
	random.Write(seed)
	return random
}

// signedMessage returns NIST's sm field.
func signedMessage(s *Scheme, message, signature []byte) []byte {
	if s.padded {
		return slices.Concat(signature, message)
	}
	nonce, s2 := signature[1:1+nonceSize], signature[1+nonceSize:]
	length := binary.BigEndian.AppendUint16(nil, uint16(1+len(s2)))
	return slices.Concat(length, nonce, message, []byte{byte(0x20 + s.logn)}, s2)
}

// TestKnownAnswers writes each file anew from nothing but its seeds. Record 82
// of the last one has a first signature that is too long for its padding.
func TestKnownAnswers(t *testing.T) {
	generated := map[[2]int][]byte{} // plain and padded files share their keys
	for _, kat := range knownAnswers {
		s := kat.scheme
		t.Run(s.name, func(t *testing.T) {
			total, want := 100, kat.whole
			if testing.Short() {
				total, want = 2, kat.firstTwo
			}
			var records []string
			seeds := testenv.KATSeeds()
			for count := range total {
				seed, message := seeds.Bytes(48), seeds.Bytes(33*(count+1))
				drbg := testenv.NewDRBG(seed)
				random, id := shake(drbg.Bytes(seedSize)), [2]int{s.n(), count}
				if generated[id] == nil {
					if slices.Contains(secondKey[s.n()], count) {
						s.generateKeyVarTime(random)
					}
					generated[id] = s.generateKeyVarTime(random).Bytes()
				}
				key := Must(s.NewPrivateKey(generated[id]))
				pk, sk := key.public.Bytes(), key.Bytes()
				sm := signedMessage(s, message, Must(key.sign(message, drbg.Bytes(nonceSize), drbg.Bytes(seedSize))))

				if count == 0 {
					got := fmt.Sprintf("pk:%.8x sk:%.8x sm:%.8x", sha256.Sum256(pk), sha256.Sum256(sk), sha256.Sum256(sm))
					if got != kat.fields {
						t.Fatalf("first record has\n%s, want\n%s", got, kat.fields)
					}
				}
				records = append(records, fmt.Sprintf(
					"count = %d\nseed = %X\nmlen = %d\nmsg = %X\npk = %X\nsk = %X\nsmlen = %d\nsm = %X\n",
					count, seed, len(message), message, pk, sk, len(sm), sm))
			}
			if got := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(records, "\n")))); got != want {
				t.Errorf("digest of %d records is %s, want %s", total, got, want)
			}
		})
	}
}

// TestKnownAnswerFiles takes the keys from the files, and names a record that differs.
func TestKnownAnswerFiles(t *testing.T) {
	for _, kat := range knownAnswers {
		s := kat.scheme
		t.Run(s.name, func(t *testing.T) {
			records := testenv.ReadRSP(t, "falcon", kat.file)
			if testing.Short() {
				records = []testenv.Record{records[0], records[82]}
			}
			for _, r := range records {
				drbg, message := testenv.NewDRBG(r.Bytes(t, "seed")), r.Bytes(t, "msg")
				drbg.Bytes(seedSize)
				key, public := Must(s.NewPrivateKey(r.Bytes(t, "sk"))), Must(s.NewPublicKey(r.Bytes(t, "pk")))
				if !public.Equal(key.Public()) {
					t.Errorf("record %s: derived another public key", r["count"])
				}
				signature := Must(key.sign(message, drbg.Bytes(nonceSize), drbg.Bytes(seedSize)))
				if !bytes.Equal(signedMessage(s, message, signature), r.Bytes(t, "sm")) {
					t.Errorf("record %s: signature differs", r["count"])
				}
				if err := s.Verify(public, message, signature); err != nil {
					t.Errorf("record %s: %v", r["count"], err)
				}
			}
		})
	}
}
