package format_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/composite"
	"github.com/hybridtls/hybridtls/sig/slhdsa"
)

// The file is src/testvectors.json of lamps-wg/draft-composite-sigs.
func TestCompositeVectors(t *testing.T) {
	var vectors struct {
		M     []byte
		Tests []struct {
			TcID                     string
			PK, X5C, S, SWithContext []byte
			PKCS8                    []byte `json:"sk_pkcs8"`
		}
	}
	Succeed(json.Unmarshal(Must(os.ReadFile(testenv.Vectors(t, "composite", "testvectors.json"))), &vectors))
	tested := 0
	for _, v := range vectors.Tests {
		if strings.HasPrefix(v.TcID, "id-ML-DSA") || strings.Contains(v.TcID, "brainpool") {
			continue
		}
		tested++
		t.Run(v.TcID, func(t *testing.T) {
			pair := Must(Algorithms.KeyPair(v.X5C, v.PKCS8, nil))
			scheme := Algorithms.SchemeOf(pair.Leaf.PublicKey).(sig.X509Scheme)
			key := Must(scheme.ParsePublicKey(v.PK))
			for _, err := range []error{
				Algorithms.CheckSignature(pair.Leaf, pair.Leaf),
				scheme.Verify(key, vectors.M, v.S),
				scheme.Verify(key, vectors.M, Must(scheme.Sign(SignerOf(&pair), vectors.M))),
			} {
				if err != nil {
					t.Error(err)
				}
			}
			if scheme.Verify(key, vectors.M, v.SWithContext) == nil {
				t.Error("a signature with another context verifies")
			}
			if !bytes.Equal(Must(Algorithms.MarshalPKCS8PrivateKey(SignerOf(&pair))), v.PKCS8) {
				t.Error("the private key is written differently")
			}
		})
	}
	if tested != len(composite.All()) {
		t.Errorf("there are vectors for %d of %d schemes", tested, len(composite.All()))
	}
}

// The archives are providers/NAME/artifacts_certs_r5.zip of IETF-Hackathon/pqc-certificates.
func TestVendorsRoots(t *testing.T) {
	seen := make(map[sig.X509Scheme]int)
	for _, vendor := range []string{"bc", "crypto4a", "cht"} {
		archive := Must(zip.OpenReader(testenv.Vectors(t, "pqc-certificates", vendor+".zip")))
		defer archive.Close()
		for _, scheme := range append(composite.All(), slhdsa.All()...) {
			for _, entry := range archive.File {
				if !strings.HasSuffix(entry.Name, "-"+scheme.OIDs()[0].String()+"_ta.der") {
					continue
				}
				seen[scheme]++
				root, err := Algorithms.ParseCertificate(Must(fs.ReadFile(archive, entry.Name)))
				if err == nil {
					err = Algorithms.CheckSignature(root, root)
				}
				if err == nil && (!sig.CAOnly(scheme) || strings.HasSuffix(scheme.Name(), "128f")) {
					_, err = Algorithms.KeyPair(root.Raw, Must(fs.ReadFile(archive, strings.Replace(entry.Name, "_ta.", "_priv.", 1))), nil)
				}
				if err != nil {
					t.Errorf("%s: %s: %v", vendor, entry.Name, err)
				}
			}
		}
	}
	for _, scheme := range append(composite.All(), slhdsa.All()...) {
		if seen[scheme] == 0 || !sig.CAOnly(scheme) && seen[scheme] != 3 {
			t.Errorf("%d vendors have a root of %s", seen[scheme], scheme.Name())
		}
	}
}
