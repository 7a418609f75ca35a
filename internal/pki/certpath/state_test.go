package certpath

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/xmss"
)

func check(err error) { Must(0, err) }

// statefulCA writes ca.pem, ca.key and its state in a new working directory. Index 0 is spent.
func statefulCA(t *testing.T, password []byte) {
	t.Chdir(t.TempDir())
	ca := Must(set.Issue(caTemplate("ca", time.Hour), xmss.Named("xmssmt_sha2_20_4_256"), nil))
	key, state, err := set.EncodeStatefulKey(ca.PrivateKey.(sig.StatefulKey), password)
	check(err)
	check(os.WriteFile("ca.pem", EncodeCertificates(ca.Certificate...), 0o600))
	check(os.WriteFile("ca.key", key, 0o600))
	check(os.WriteFile("ca.key.state", state, 0o600))
	wantError(t, second(spend(signerOf(&ca))), "cannot sign")
}

// spend signs, and returns the index that was used.
func spend(key crypto.Signer) (int, error) {
	signature, err := key.Sign(nil, nil, nil)
	if err != nil {
		return 0, err
	}
	return int(signature[1])<<8 | int(signature[2]), nil
}

func keyIn(name string) crypto.Signer { return Must(Must(set.ReadFile(name)).PrivateKey(nil)) }

func TestEveryLoaderSharesOneState(t *testing.T) {
	statefulCA(t, nil)
	check(os.Mkdir("linked", 0o700))
	check(os.Link("ca.key", "linked/ca.key"))
	check(os.Link("ca.key.state", "linked/ca.key.state"))
	keys := []crypto.Signer{
		keyIn("ca.key"), keyIn("linked/ca.key"),
		signerOf(new(Must(LoadKeyPair("ca.pem", "ca.key")))),
	}
	if runtime.GOOS != "windows" {
		check(os.Symlink("../ca.key", "linked/symbolic.key"))
		check(os.WriteFile("linked/symbolic.key.state", Must(os.ReadFile("ca.key.state")), 0o600)) // must be passed over
		keys = append(keys, keyIn("linked/symbolic.key"))
		elsewhere := filepath.Join(t.TempDir(), "link")
		check(os.Symlink(Must(filepath.Abs("linked")), elsewhere))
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
	check(os.Link("ca.key", "hard.key"))
	check(os.WriteFile("copy.key", key, 0o600))
	wantError(t, second(spend(keyIn("hard.key"))), "cannot sign without", "hard.key.state")
	wantError(t, second(spend(keyIn("copy.key"))), "cannot sign without", "copy.key.state")
	for _, inMemory := range []crypto.Signer{
		signerOf(new(Must(KeyPair(cert, key)))),
		Must(Must(set.ParseFile("ca.key", key)).PrivateKey(nil)),
		Must(set.ParsePKCS8PrivateKey(Must(set.ReadFile("ca.key")).blocks()[0].der)),
	} {
		wantError(t, second(spend(inMemory)), "no record")
	}

	pair := Must(LoadKeyPair("ca.pem", "ca.key"))
	wantError(t, second(set.EncodePKCS12(pair, "", password)), "cannot be exported")
	wantError(t, second(set.EncodePrivateKey(signerOf(&pair), nil)), "cannot be exported")
	_, _, err := set.EncodeStatefulKey(pair.PrivateKey.(sig.StatefulKey), nil)
	wantError(t, err, "only a new key")

	state := Must(os.ReadFile("ca.key.state"))
	for _, damaged := range [][]byte{nil, state[:len(state)/2], state[:len(state)-1], make([]byte, len(state)), key} {
		check(os.WriteFile("ca.key.state", damaged, 0o600))
		wantError(t, second(spend(signerOf(&pair))), "ca.key.state", "damaged")
	}
	check(os.Mkdir("copy.key.state", 0o700))
	wantError(t, second(spend(keyIn("copy.key"))), "regular file")
}

func TestStateReplacedWhileInUse(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be replaced")
	}
	statefulCA(t, nil)
	check(os.WriteFile("copy", Must(os.ReadFile("ca.key.state")), 0o600))
	err := stateFile("ca.key.state").Update(func(state []byte) ([]byte, error) { return state, os.Rename("copy", "ca.key.state") })
	wantError(t, err, "moved or replaced")
}

// A failingDisk loses power at one of its steps. A write that was not synced is then torn.
type failingDisk struct {
	cached, durable []byte
	steps           int // that succeed
}

var errPower = errors.New("no power")

func (d *failingDisk) step() error {
	if d.steps--; d.steps < 0 {
		return errPower
	}
	return nil
}

func (d *failingDisk) ReadAt(b []byte, at int64) (int, error) {
	return bytes.NewReader(d.cached).ReadAt(b, at)
}

func (d *failingDisk) WriteAt(b []byte, at int64) (int, error) {
	if err := d.step(); err != nil {
		return 0, err
	}
	copy(d.durable[at:], b[:len(recordMagic)+5])
	return copy(d.cached[at:], b), nil
}

func (d *failingDisk) Sync() error {
	err := d.step()
	if err == nil {
		copy(d.durable, d.cached)
	}
	return err
}

// Three updates in a row each lose power at any step, or at none. The state must
// stay readable, and never fall below one that was confirmed, even if a record then rots.
func TestPowerLostAtEachStep(t *testing.T) {
	var explore func(content []byte, confirmed byte, history string)
	explore = func(content []byte, confirmed byte, history string) {
		if state, _, err := readState(bytes.NewReader(content)); err != nil || state[0] < confirmed {
			t.Fatalf("after the steps %q the state is %v, with %d confirmed: %v", history, state, confirmed, err)
		}
		for _, at := range []int{0, len(content) / 2} {
			rotten := bytes.Clone(content)
			rotten[at] ^= 1
			if state, _, err := readState(bytes.NewReader(rotten)); err == nil && state[0] < confirmed {
				t.Fatalf("after the steps %q and damage the state is %v, with %d confirmed", history, state, confirmed)
			}
		}
		for steps := 0; len(history) < 3; steps++ {
			d := &failingDisk{bytes.Clone(content), bytes.Clone(content), steps}
			var next byte
			err := replaceState(d, func(state []byte) ([]byte, error) { next = state[0] + 1; return []byte{next}, nil })
			if err == nil {
				explore(d.durable, next, history+"-")
				return
			}
			explore(d.durable, confirmed, fmt.Sprint(history, steps))
		}
	}
	explore(bytes.Repeat(encodeRecord([]byte{0}), 2), 0, "")
}

func FuzzStateFile(f *testing.F) {
	f.Add(bytes.Repeat(encodeRecord([]byte("state")), 2))
	f.Fuzz(func(t *testing.T, content []byte) {
		if state, _, err := readState(bytes.NewReader(content)); err == nil && !bytes.Contains(content, encodeRecord(state)) {
			t.Error("the state changed when written")
		}
	})
}

// One OID stands for many sets, so a set that is named first must not hide the others.
func TestSetsOfOneFamilyInOneChain(t *testing.T) {
	h := Must(NewHierarchy(HierarchyOptions{Scheme: xmss.Named("xmssmt_sha2_20_4_256")}))
	s := With(xmss.Named("xmssmt_sha2_20_2_256"))
	issuing := Must(s.Issue(caTemplate("issuing", time.Hour), xmss.Named("xmssmt_sha2_40_8_256"), &h.Root))
	leaf := Must(s.Renew(h.Server.Leaf, &issuing, RenewOptions{From: h.Root.Leaf}))[0]
	chain := Must(s.Verify(leaf, VerifyOptions{Roots: h.Roots, Intermediates: []*x509.Certificate{issuing.Leaf}}))[0]
	code, _ := s.SignedWith(leaf)
	if family, set := s.SchemeFor(code).Name(), s.SchemeOf(issuing.Leaf.PublicKey).Name(); family != "xmssmt" || set != "xmssmt_sha2_40_8_256" {
		t.Errorf("the signature is %s, and its key %s", family, set)
	}
	if !s.PostQuantumPath(chain) {
		t.Error("the chain is not post-quantum")
	}
	wantError(t, s.CheckSignature(leaf, h.Root.Leaf), "18469 bytes, want 9251")
}

// The files are the example certificates in the appendices of RFC 9802.
func TestExamplesOfRFC9802(t *testing.T) {
	for file, name := range map[string]string{"rfc9802-xmss.pem": "xmss_sha2_10_256", "rfc9802-xmssmt.pem": "xmssmt_sha2_20_2_256"} {
		root := Must(Must(set.ReadFile(testenv.Vectors(t, "xmss", file))).Certificates())[0]
		if err := set.CheckSignature(root, root); err != nil || set.describeKey(root.PublicKey) != name {
			t.Errorf("%s has a key of %s: %v", file, set.describeKey(root.PublicKey), err)
		}
		if !bytes.Equal(Must(set.MarshalPKIXPublicKey(root.PublicKey)), root.RawSubjectPublicKeyInfo) {
			t.Errorf("the key of %s is written differently", file)
		}
	}
}
