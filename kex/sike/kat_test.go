package sike

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
)

var allVectors = flag.Bool("all-vectors", false, "reproduce all 100 vectors of each set on the portable path too")

// Truncated SHA-256 digests of the files in the KAT folder of Microsoft's SIDH
// library 3.5.1: of each field of the first record, and of pk ‖ sk ‖ ct ‖ ss over
// the first records. Twelve records take every branch that the files do.
var knownAnswers = map[string]struct {
	first   [4]string
	records map[int]string
}{
	"SIKEp434": {[4]string{"2e35a5e3", "8c1fea2d", "afe2d17b", "22df58ab"}, map[int]string{
		2: "90795d362789142a7a53d5b39778bcfd", 12: "da9a1a7ad4677ed843ef7952126402f3", 100: "4b0c23f5332143744e2d1dff68023e65",
	}},
	"SIKEp503": {[4]string{"34e67cba", "c3b92deb", "9b8f8d73", "1c6396ca"}, map[int]string{
		2: "5f4dddc571fbf5cd6ca99b13c8bdf8ee", 12: "1d9935139ca62137b398db817dd5246e", 100: "2b90833a1edef0d0df241eea9e6c1740",
	}},
	"SIKEp610": {[4]string{"0d137a78", "dd9808bf", "065253e4", "f6e66fa0"}, map[int]string{
		2: "20346ae306606daf946d2872c4cb3ac9", 12: "03620999c19c95858ffcbea0a6f0c7a2", 100: "ec26732f25fc1bc94b5e7f32c70ffa69",
	}},
	"SIKEp751": {[4]string{"9fb08f6c", "9baa0bd5", "c5258602", "dae65bce"}, map[int]string{
		2: "5c821cb6d7e8bfa9f0260a6c34a6a589", 12: "ae06db0a5dd0b44983915e705bcdb315", 100: "69bb07b7b2e098f081aee96355ac9fc8",
	}},
	"SIKEp434_compressed": {[4]string{"07731f32", "17103632", "0aab9eec", "d581cc91"}, map[int]string{
		2: "ff0e79a34a38fd2ce93acf24a6c6aa2f", 12: "88f3416b8158c518d656e5fe287e105f", 100: "333e988adfcd05856e0ca88c371dd3a9",
	}},
	"SIKEp503_compressed": {[4]string{"4058a39c", "19d866c2", "52dbf932", "dcc6c9c9"}, map[int]string{
		2: "b11cb5e3e7280ac018c5cb6746a9600d", 12: "a58ee50c15deecc663e4e5a45c304a14", 100: "b0dcaacdd5a2221e4e699e5723136ef0",
	}},
	"SIKEp610_compressed": {[4]string{"0af911ab", "7c212524", "de3be82d", "f9b7f2d5"}, map[int]string{
		2: "57fd01c1619246af8d63f0d0fbbf096c", 12: "5db9f6f3746b5bb4cbd686f26c08ba8e", 100: "abca3c5d542d4ef445e20d2d92ce249f",
	}},
	"SIKEp751_compressed": {[4]string{"d373e65a", "c082a9f2", "555e799a", "678ddd30"}, map[int]string{
		2: "3a5e08ed80b1d3e54b33e63b521348f6", 12: "d1a308f75481e70ff3ee039c65a8084f", 100: "a145374264af20957c07992698a1796a",
	}},
}

var fieldNames = [4]string{"pk", "sk", "ct", "ss"}

func vectorCount() int {
	switch {
	case testing.Short():
		return 2
	case *allVectors || field.Accelerated():
		return 100
	}
	return 12
}

// reproduce returns the fields of the record with the given seed.
func reproduce(t *testing.T, s *Scheme, seed []byte) [4][]byte {
	t.Helper()
	random := testenv.NewDRBG(seed)
	key := Must(s.generateKey(random.Bytes))
	secret, ciphertext, err := s.encapsulate(key.PublicKey(), random.Bytes(s.secretSize))
	Succeed(err)
	if got := Must(key.Decapsulate(ciphertext)); !bytes.Equal(got, secret) {
		t.Errorf("seed %x: decapsulated %x, want %x", seed, got, secret)
	}
	return [4][]byte{key.PublicKey(), key.Bytes(), ciphertext, secret}
}

func TestKnownAnswers(t *testing.T) {
	each(t, schemes, func(t *testing.T, s *Scheme) {
		want, seeds, all := knownAnswers[s.name], testenv.KATSeeds(), sha256.New()
		var records [][4][]byte
		for range vectorCount() {
			record := reproduce(t, s, seeds.Bytes(48))
			all.Write(bytes.Join(record[:], nil))
			records = append(records, record)
		}
		for i, value := range records[0] {
			if sum := sha256.Sum256(value); hex.EncodeToString(sum[:4]) != want.first[i] {
				t.Errorf("%s of the first record is wrong", fieldNames[i])
			}
		}
		if got := hex.EncodeToString(all.Sum(nil)[:16]); got != want.records[len(records)] {
			t.Errorf("digest of %d records is %s, want %s", len(records), got, want.records[len(records)])
		}

		t.Run("file", func(t *testing.T) {
			file := testenv.ReadRSP(t, "sike", strings.ToLower(s.name)+".rsp")
			for count, record := range records {
				for i, name := range fieldNames {
					if !bytes.Equal(record[i], file[count].Bytes(t, name)) {
						t.Fatalf("count %d: %s is wrong", count, name)
					}
				}
			}
		})
	})
}

// TestRareCases covers the hints beyond the reference's tables, which the
// known answers never reach.
func TestRareCases(t *testing.T) {
	var trace struct {
		Cases map[string]struct{ M, PK, CT, SS string } `json:"sikep434_compressed_rare"`
	}
	Succeed(json.Unmarshal(Must(os.ReadFile(testenv.Vectors(t, "sike", "trace.json"))), &trace))
	s := P434Compressed()
	for _, name := range []string{"index_17", "late_rho", "late_candidate"} {
		t.Run(name, func(t *testing.T) {
			c, key := trace.Cases[name], firstKey(s)
			public, wantText, wantSecret := key.PublicKey(), Unhex(c.CT), Unhex(c.SS)
			if c.PK != "" {
				public = Unhex(c.PK)
			} else if got := Must(key.Decapsulate(wantText)); !bytes.Equal(got, wantSecret) {
				t.Errorf("decapsulated %x, want %x", got, wantSecret)
			}
			if c.M != "" {
				secret, text, err := s.encapsulate(public, Unhex(c.M))
				if err != nil || !bytes.Equal(text, wantText) || !bytes.Equal(secret, wantSecret) {
					t.Errorf("encapsulated %x in %x: %v", secret, text, err)
				}
			}
		})
	}
}
