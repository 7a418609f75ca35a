package interop

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/sike"
)

// A sikePeer is another implementation of one set, on round-3 encodings.
type sikePeer struct {
	generate    func() (public, private []byte)
	encapsulate func(public []byte) (secret, ciphertext []byte)
	decapsulate func(private, ciphertext []byte) (secret []byte)
}

// agreeOnSIKE runs an exchange in each direction on fresh keys, and has each side
// decapsulate with the other's private key too.
func agreeOnSIKE(t *testing.T, scheme *sike.Scheme, peer sikePeer) {
	ours := Must(scheme.GenerateKey())
	public, private := peer.generate()
	theirs, err := scheme.NewPrivateKey(private)
	if err != nil {
		t.Fatalf("loading the peer's key %x: %v", private, err)
	}

	ourSecret, ourText, err := scheme.Encapsulate(public)
	if err != nil {
		t.Fatalf("encapsulating to the peer's key %x: %v", public, err)
	}
	theirSecret, theirText := peer.encapsulate(ours.PublicKey())
	ourPrivate := ours.(*sike.PrivateKey).Bytes()

	if got := peer.decapsulate(private, ourText); !bytes.Equal(got, ourSecret) {
		t.Errorf("the peer's key %x gets %x from %x, want %x", private, got, ourText, ourSecret)
	}
	if got, err := ours.Decapsulate(theirText); err != nil || !bytes.Equal(got, theirSecret) {
		t.Errorf("our key %x gets %x from %x, want %x: %v", ourPrivate, got, theirText, theirSecret, err)
	}
	if got := peer.decapsulate(ourPrivate, theirText); !bytes.Equal(got, theirSecret) {
		t.Errorf("the peer gets another secret with our key %x", ourPrivate)
	}
	if got, err := theirs.Decapsulate(ourText); err != nil || !bytes.Equal(got, ourSecret) {
		t.Errorf("we get another secret with the peer's key %x: %v", private, err)
	}
}

// startJavaDriver runs a program in bouncycastle/ with the bcprov.jar that
// $HYBRIDTLS_BCPROV names, or else Debian's. It returns a function that makes one request.
func startJavaDriver(t *testing.T, program string) func(t *testing.T, format string, args ...any) [][]byte {
	java := findPeer(t, "HYBRIDTLS_JAVA", "java")
	jar := cmp.Or(os.Getenv("HYBRIDTLS_BCPROV"), "/usr/share/java/bcprov.jar")
	if _, err := os.Stat(jar); err != nil {
		missingPeer(t, "%v; install libbcprov-java, or set HYBRIDTLS_BCPROV to a bcprov.jar with SIKE, such as 1.72", err)
	}
	driver := exec.CommandContext(t.Context(), java, "-cp", jar, filepath.Join("bouncycastle", program))
	var complaints bytes.Buffer
	driver.Stderr = &complaints
	requests := Must(driver.StdinPipe())
	output := Must(driver.StdoutPipe())
	Succeed(driver.Start())
	t.Cleanup(func() {
		driver.Wait()
		if t.Failed() {
			t.Log(&complaints)
		}
	})

	replies := bufio.NewReader(output)
	return func(t *testing.T, format string, args ...any) (values [][]byte) {
		fmt.Fprintf(requests, format+"\n", args...)
		line, err := replies.ReadString('\n')
		if err != nil {
			t.Fatalf("the driver did not answer: %v", err)
		}
		for word := range strings.FieldsSeq(line) {
			value, err := hex.DecodeString(word)
			if err != nil {
				t.Fatalf("the driver answered %q", line)
			}
			values = append(values, value)
		}
		return values
	}
}

func TestSIKEWithBouncyCastle(t *testing.T) {
	ask := startJavaDriver(t, "SikeDriver.java")
	for _, scheme := range []*sike.Scheme{
		sike.P434(), sike.P503(), sike.P610(), sike.P751(),
		sike.P434Compressed(), sike.P503Compressed(), sike.P610Compressed(), sike.P751Compressed(),
	} {
		t.Run(scheme.String(), func(t *testing.T) {
			set := strings.ToLower(scheme.String())
			agreeOnSIKE(t, scheme, sikePeer{
				generate: func() (public, private []byte) {
					reply := ask(t, "generate %s", set)
					return reply[0], reply[1]
				},
				encapsulate: func(public []byte) (secret, ciphertext []byte) {
					reply := ask(t, "encapsulate %s %x", set, public)
					return reply[0], reply[1]
				},
				decapsulate: func(private, ciphertext []byte) []byte {
					return ask(t, "decapsulate %s %x %x", set, private, ciphertext)[0]
				},
			})
		})
	}
}
