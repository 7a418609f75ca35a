package interop

import (
	"bytes"
	"crypto/rand"
	"flag"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/xmss"
)

var tallXMSS = flag.Bool("tall", false, "also test the sets whose keys are slow to make")

// Each side signs with a fresh key, past the end of a tree of 32 leaves, and the other verifies.
// Bouncy Castle 1.72 lacks the SHAKE256 sets of SP 800-208.
func TestXMSSWithBouncyCastle(t *testing.T) {
	const count = 34
	ask := startJavaDriver(t, "XmssDriver.java")
	names := []string{"xmss_sha2_10_256", "xmssmt_sha2_20_2_256", "xmssmt_shake_20_4_256"}
	if *tallXMSS {
		names = append(names, "xmss_shake_10_256", "xmssmt_sha2_40_8_256", "xmss_sha2_16_256")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			scheme, message := xmss.Named(name), []byte(rand.Text())
			family, ours := sig.Family(scheme).Name(), Must(scheme.GenerateKey())
			public := Must(scheme.MarshalPublicKey(ours.Public()))
			accepts := func(message, signature []byte) bool {
				return bytes.Equal(ask(t, "verify %s %x %x %x", family, public, message, signature)[0], []byte{1})
			}
			reply := ask(t, "sign %s %x %d %x", family, public[:4], count, message)
			theirs := Must(scheme.ParsePublicKey(reply[0]))
			for i := range count {
				if signature := Must(scheme.Sign(ours, message)); !accepts(message, signature) || accepts(message[1:], signature) {
					t.Errorf("the peer misjudges signature %d of our key %x", i, public)
				}
				if err := scheme.Verify(theirs, message, reply[1+i]); err != nil || scheme.Verify(theirs, message[1:], reply[1+i]) == nil {
					t.Errorf("we misjudge signature %d of the peer's key %x: %v", i, reply[0], err)
				}
			}
		})
	}
}
