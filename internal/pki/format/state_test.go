package format_test

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/xmss"
)

// statefulCA writes ca.pem, ca.key and its state in a new working directory. Index 0 is spent.
func statefulCA(t *testing.T, password []byte) {
	t.Chdir(t.TempDir())
	ca := Must(Algorithms.Issue(CATemplate("ca", time.Hour), xmss.Named("xmssmt_sha2_20_4_256"), nil))
	key, state, err := Algorithms.EncodeStatefulKey(ca.PrivateKey.(sig.StatefulKey), password)
	Succeed(err)
	PutFile("ca.pem", format.EncodeCertificates(ca.Certificate...))
	PutFile("ca.key", key)
	PutFile("ca.key.state", state)
	WantError(t, ErrorOf(spend(SignerOf(&ca))), "cannot sign")
}

// spend signs, and returns the index that was used.
func spend(key crypto.Signer) (int, error) {
	signature, err := key.Sign(nil, nil, nil)
	if err != nil {
		return 0, err
	}
	return int(signature[1])<<8 | int(signature[2]), nil
}

func keyIn(name string) crypto.Signer { return Must(Must(Algorithms.ReadFile(name)).PrivateKey(nil)) }

func TestEveryLoaderSharesOneState(t *testing.T) {
	statefulCA(t, nil)
	Succeed(os.Mkdir("linked", 0o700))
	Succeed(os.Link("ca.key", "linked/ca.key"))
	Succeed(os.Link("ca.key.state", "linked/ca.key.state"))
	keys := []crypto.Signer{
		keyIn("ca.key"), keyIn("linked/ca.key"),
		SignerOf(new(Must(Algorithms.LoadKeyPair("ca.pem", "ca.key", nil)))),
	}
	if runtime.GOOS != "windows" {
		Succeed(os.Symlink("../ca.key", "linked/symbolic.key"))
		PutFile("linked/symbolic.key.state", Must(os.ReadFile("ca.key.state"))) // must be passed over
		keys = append(keys, keyIn("linked/symbolic.key"))
		elsewhere := filepath.Join(t.TempDir(), "link")
		Succeed(os.Symlink(Must(filepath.Abs("linked")), elsewhere))
		t.Chdir(elsewhere)
		keys = append(keys, keyIn("../ca.key"))
	}
	t.Chdir(t.TempDir())
	indexes := make([]int, 6*len(keys))
	var signers sync.WaitGroup
	for i := range indexes {
		signers.Go(func() { indexes[i] = Must(spend(keys[i%len(keys)])) })
	}
	signers.Wait()
	slices.Sort(indexes)
	for i, index := range indexes {
		if index != i+1 {
			t.Fatalf("the indexes are %v", indexes)
		}
	}
	if left := Must(keys[0].(sig.StatefulKey).SignaturesLeft()); left != uint64(1<<20-1-len(indexes)) {
		t.Errorf("%d signatures left after %d", left, 1+len(indexes))
	}
}

func TestKeyAwayFromItsStateRefuses(t *testing.T) {
	statefulCA(t, nil)
	cert, key := Must(os.ReadFile("ca.pem")), Must(os.ReadFile("ca.key"))
	Succeed(os.Link("ca.key", "hard.key"))
	PutFile("copy.key", key)
	WantError(t, ErrorOf(spend(keyIn("hard.key"))), "cannot sign without", "hard.key.state")
	WantError(t, ErrorOf(spend(keyIn("copy.key"))), "cannot sign without", "copy.key.state")
	for _, inMemory := range []crypto.Signer{
		SignerOf(new(Must(Algorithms.KeyPair(cert, key, nil)))),
		Must(Must(Algorithms.ParseFile("ca.key", key)).PrivateKey(nil)),
		Must(Algorithms.ParsePKCS8PrivateKey(Must(Algorithms.ReadFile("ca.key")).Objects()[0])),
	} {
		WantError(t, ErrorOf(spend(inMemory)), "no record")
	}

	pair := Must(Algorithms.LoadKeyPair("ca.pem", "ca.key", nil))
	WantError(t, ErrorOf(Algorithms.EncodePKCS12(pair, "", Password)), "cannot be exported")
	WantError(t, ErrorOf(Algorithms.EncodePrivateKey(SignerOf(&pair), nil)), "cannot be exported")
	_, _, err := Algorithms.EncodeStatefulKey(pair.PrivateKey.(sig.StatefulKey), nil)
	WantError(t, err, "only a new key")

	state := Must(os.ReadFile("ca.key.state"))
	for _, damaged := range [][]byte{nil, state[:len(state)/2], state[:len(state)-1], make([]byte, len(state)), key} {
		PutFile("ca.key.state", damaged)
		WantError(t, ErrorOf(spend(SignerOf(&pair))), "ca.key.state", "damaged")
	}
	Succeed(os.Mkdir("copy.key.state", 0o700))
	WantError(t, ErrorOf(spend(keyIn("copy.key"))), "regular file")
}

func TestStateReplacedWhileInUse(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be replaced")
	}
	statefulCA(t, nil)
	PutFile("copy", Must(os.ReadFile("ca.key.state")))
	err := format.StateFile("ca.key.state").Update(func(state []byte) ([]byte, error) { return state, os.Rename("copy", "ca.key.state") })
	WantError(t, err, "moved or replaced")
}

// One OID stands for many sets, so a set that is named first must not hide the others.
func TestSetsOfOneFamilyInOneChain(t *testing.T) {
	h := Must(NewHierarchy(HierarchyOptions{Scheme: xmss.Named("xmssmt_sha2_20_4_256")}))
	s := With(xmss.Named("xmssmt_sha2_20_2_256"))
	issuing := Must(s.Issue(CATemplate("issuing", time.Hour), xmss.Named("xmssmt_sha2_40_8_256"), &h.Root))
	leaf := Must(s.Renew(h.Server.Leaf, &issuing, RenewOptions{From: h.Root.Leaf}))[0]
	chain := Must(s.Verify(leaf, certpath.VerifyOptions{Roots: h.Roots, Intermediates: []*x509.Certificate{issuing.Leaf}}))[0]
	code, _ := s.SignedWith(leaf)
	if family, set := s.SchemeFor(code).Name(), s.SchemeOf(issuing.Leaf.PublicKey).Name(); family != "xmssmt" || set != "xmssmt_sha2_40_8_256" {
		t.Errorf("the signature is %s, and its key %s", family, set)
	}
	if !s.PostQuantumPath(chain) {
		t.Error("the chain is not post-quantum")
	}
	WantError(t, s.CheckSignature(leaf, h.Root.Leaf), "18469 bytes, want 9251")
}

// The files are the example certificates in the appendices of RFC 9802.
func TestExamplesOfRFC9802(t *testing.T) {
	for file, name := range map[string]string{"rfc9802-xmss.pem": "xmss_sha2_10_256", "rfc9802-xmssmt.pem": "xmssmt_sha2_20_2_256"} {
		root := Must(Must(Algorithms.ReadFile(testenv.Vectors(t, "xmss", file))).Certificates())[0]
		if err := Algorithms.CheckSignature(root, root); err != nil || Algorithms.SchemeOf(root.PublicKey).Name() != name {
			t.Errorf("%s has a key of %s: %v", file, Algorithms.SchemeOf(root.PublicKey).Name(), err)
		}
		if !bytes.Equal(Must(Algorithms.MarshalPKIXPublicKey(root.PublicKey)), root.RawSubjectPublicKeyInfo) {
			t.Errorf("the key of %s is written differently", file)
		}
	}
}
