package interop

import (
	"bytes"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A recording is the peer's own log of a handshake with us, and the root of both
// chains. Replaying it makes our key share again from a seed, and checks the
// peer's chain, its signature, and its Finished under the secret that our KEM
// gives. Our other messages are taken as they were, so a change to our hello
// does not call for a new recording.

var recordOQS = flag.Bool("record-oqs", false, "have TestOQSRecord replace the files in testdata/oqs")

// The standard library does not promise how it draws NIST keys, so no group here has one.
var recordings = []struct{ provider, group, scheme string }{
	{oqsCurrent, "x25519_mlkem512", "falcon512"},
	{oqsCurrent, "x448_mlkem768", "p256_falcon512"},
	{oqsKyber, "x448_kyber768", "ed25519"},
	{oqsSIKE, "x448_sikep610", "ed25519"},
	{oqsSIKE, "x25519_sikep434", "ed25519"},
	{oqsSIKE, "x25519_sikep503", "ed25519"},
}

func recordingFile(group, ourRole string) string {
	return filepath.Join("testdata", "oqs", group+"."+ourRole+".pem")
}

// A seededKEM makes the same key or ciphertext every time.
type seededKEM struct {
	hybrid.KEM
	t *testing.T
}

func (k seededKEM) GenerateKey() (hybrid.PrivateKey, error) {
	cryptotest.SetGlobalRandom(k.t, 1)
	return k.KEM.GenerateKey()
}

func (k seededKEM) Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error) {
	cryptotest.SetGlobalRandom(k.t, 2)
	return k.KEM.Encapsulate(publicKey)
}

var loggedMessage = regexp.MustCompile(`Handshake \[length \w+\], (\w+)\n((?:    [0-9a-f ]+\n)+)`)

func TestOQSRecord(t *testing.T) {
	for _, r := range recordings {
		t.Run(r.group, func(t *testing.T) {
			o, group, scheme := findOQS(t, r.provider), groupNamed(r.group), schemeNamed(r.scheme)
			p, seeded := o.newPKI(t, r.scheme), group
			seeded.KEM = seededKEM{group.KEM, t}
			options := []tlsext.Option{tlsext.WithGroups(seeded), tlsext.WithSchemes(scheme)}
			args := []string{"-msg", "-groups", r.group, "-ciphersuites", "TLS_AES_128_GCM_SHA256"}
			o.bothRoles(t, p, options, args, func(t *testing.T, _ *tlsext.Conn, peer *testenv.Process, _ io.Writer) {
				var transcript []byte
				for _, match := range loggedMessage.FindAllStringSubmatch(peer.Output(), -1) {
					if match[1] != "NewSessionTicket" {
						transcript = append(transcript, Must(hex.DecodeString(strings.Join(strings.Fields(match[2]), "")))...)
					}
				}
				role := t.Name()[strings.LastIndex(t.Name(), "_")+1:]
				if err := replay(t, group, scheme, role, p.Root.Leaf, transcript); err != nil {
					t.Fatal(err)
				}
				if *recordOQS {
					text := append(pki.EncodeCertificates(p.Root.Leaf.Raw), pem.EncodeToMemory(&pem.Block{Type: "HANDSHAKE", Bytes: transcript})...)
					Succeed(os.WriteFile(recordingFile(r.group, role), text, 0o644))
				}
			})
		})
	}
}

func TestOQSReplay(t *testing.T) {
	for _, r := range recordings {
		for _, role := range []string{"client", "server"} {
			t.Run(r.group+"/our "+role, func(t *testing.T) {
				block, rest := pem.Decode(Must(os.ReadFile(recordingFile(r.group, role))))
				root := Must(pki.ParseCertificate(block.Bytes))
				block, _ = pem.Decode(rest)
				group, scheme := groupNamed(r.group), schemeNamed(r.scheme)
				if err := replay(t, group, scheme, role, root, block.Bytes); err != nil {
					t.Fatal(err)
				}
				// The signatures do not depend on the secret, so show that something does.
				group.KEM = skewedKEM{group.KEM}
				WantEqual(t, "error with another secret", replay(t, group, scheme, role, root, block.Bytes), errFinished)
			})
		}
	}
}

// A skewedKEM has the right shares and the wrong secret.
type skewedKEM struct{ hybrid.KEM }

type skewedKey struct{ hybrid.PrivateKey }

func (k skewedKEM) GenerateKey() (hybrid.PrivateKey, error) {
	return skewedKey{Must(k.KEM.GenerateKey())}, nil
}

func (k skewedKEM) Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error) {
	sharedKey, ciphertext, err = k.KEM.Encapsulate(publicKey)
	slices.Reverse(sharedKey)
	return sharedKey, ciphertext, err
}

func (k skewedKey) Decapsulate(ciphertext []byte) ([]byte, error) {
	sharedKey, err := k.PrivateKey.Decapsulate(ciphertext)
	slices.Reverse(sharedKey)
	return sharedKey, err
}

var errFinished = errors.New("the peer's Finished does not fit our secret")

// replay checks a full handshake with mutual authentication and no retry.
func replay(t *testing.T, group hybrid.Group, scheme sig.Scheme, ourRole string, root *x509.Certificate, transcript []byte) error {
	var types []byte
	var bodies []cryptobyte.String
	var before [][]byte // the hash of the transcript before each message
	for rest := cryptobyte.String(transcript); !rest.Empty(); {
		sum := sha256.Sum256(transcript[:len(transcript)-len(rest)])
		types = append(types, take(&rest, 1)...)
		bodies, before = append(bodies, vector(&rest, 3)), append(before, sum[:])
	}
	if want := []byte{1, 2, 8, 13, 11, 15, 20, 11, 15, 20}; !bytes.Equal(types, want) {
		return fmt.Errorf("the messages have the types %d, want %d", types, want)
	}
	peer, usage, first := "server", x509.ExtKeyUsageServerAuth, 4
	if ourRole == "server" {
		peer, usage, first = "client", x509.ExtKeyUsageClientAuth, 7
	}
	certificate, verify, finished := bodies[first], bodies[first+1], bodies[first+2]

	vector(&certificate, 1) // the context
	list := vector(&certificate, 3)
	leaf, err := pki.ParseCertificate(vector(&list, 3))
	if err != nil {
		return err
	}
	opts := pki.VerifyOptions{Roots: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}, CurrentTime: root.NotBefore.Add(time.Hour)}
	pki.AddCert(opts.Roots, root)
	if _, err := pki.Verify(leaf, opts); err != nil {
		return err
	}
	if code := tls.SignatureScheme(number(&verify, 2)); code != scheme.CodePoint() {
		return fmt.Errorf("the peer signed with %v, want %v", code, scheme.CodePoint())
	}
	signed := fmt.Appendf(nil, "%64sTLS 1.3, %s CertificateVerify\x00%s", "", peer, before[first+1])
	if err := scheme.Verify(leaf.PublicKey, signed, vector(&verify, 2)); err != nil {
		return err
	}

	secret, err := agreeAgain(seededKEM{group.KEM, t}, ourRole, keyShare(bodies[0], true, group.ID), keyShare(bodies[1], false, group.ID))
	if err != nil {
		return err
	}
	if !bytes.Equal(finished, finishedMAC(secret, peer, before[2], before[first+2])) {
		return errFinished
	}
	return nil
}

// agreeAgain returns the secret of a recorded pair of key shares.
func agreeAgain(kem seededKEM, ourRole string, publicKey, ciphertext []byte) (secret []byte, err error) {
	var same bool
	if ourRole == "client" {
		key := Must(kem.GenerateKey())
		secret, err = key.Decapsulate(ciphertext)
		same = bytes.Equal(key.PublicKey(), publicKey)
	} else {
		var again []byte
		secret, again, err = kem.Encapsulate(publicKey)
		same = bytes.Equal(again, ciphertext)
	}
	if err == nil && !same {
		err = errors.New("our key share is not the recorded one; if the KEM now draws its randomness differently, record again")
	}
	return secret, err
}

// keyShare returns the group's share in a hello, or nil.
func keyShare(hello cryptobyte.String, fromClient bool, id tls.CurveID) []byte {
	take(&hello, 2+32) // the version and the random
	vector(&hello, 1)  // the session
	if fromClient {    // the suites and the compression
		vector(&hello, 2)
		vector(&hello, 1)
	} else {
		take(&hello, 2+1)
	}
	for extensions := vector(&hello, 2); !extensions.Empty(); {
		const keyShareExtension = 51
		if kind, body := number(&extensions, 2), vector(&extensions, 2); kind == keyShareExtension {
			if fromClient {
				body = vector(&body, 2)
			}
			if tls.CurveID(number(&body, 2)) == id {
				return vector(&body, 2)
			}
		}
	}
	return nil
}

// finishedMAC follows RFC 8446, Sections 7.1 and 4.4.4, for SHA-256 and no PSK.
func finishedMAC(secret []byte, sender string, hellos, transcript []byte) []byte {
	expand := func(key []byte, label string, context []byte) []byte {
		label = "tls13 " + label
		return Must(hkdf.Expand(sha256.New, key, fmt.Sprintf("\x00\x20%c%s%c%s", len(label), label, len(context), context), sha256.Size))
	}
	early := Must(hkdf.Extract(sha256.New, make([]byte, sha256.Size), nil))
	handshake := Must(hkdf.Extract(sha256.New, secret, expand(early, "derived", sha256.New().Sum(nil))))
	mac := hmac.New(sha256.New, expand(expand(handshake, sender[:1]+" hs traffic", hellos), "finished", nil))
	mac.Write(transcript)
	return mac.Sum(nil)
}

// take, number and vector read a recording, and panic if it is cut short.
func take(s *cryptobyte.String, n int) (b cryptobyte.String) {
	b, *s = (*s)[:n], (*s)[n:]
	return b
}

func number(s *cryptobyte.String, size int) (n int) {
	for _, b := range take(s, size) {
		n = n<<8 | int(b)
	}
	return n
}

func vector(s *cryptobyte.String, lengthSize int) cryptobyte.String {
	return take(s, number(s, lengthSize))
}
