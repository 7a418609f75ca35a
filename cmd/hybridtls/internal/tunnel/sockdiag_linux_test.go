package tunnel

import (
	"bytes"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func TestUnixSocketIsResetAfterAnyBurst(t *testing.T) {
	r := newRig(t, false)
	r.backend = Must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))
	defer r.backend.Close()
	// ss prints the sizes of buffers only where it can ask the kernel as we do.
	if known, _ := exec.Command("ss", "-xlm", "src", r.backend.Addr().String()).Output(); !bytes.Contains(known, []byte("skmem")) {
		t.Skip("needs ss, and a kernel that describes its Unix sockets")
	}
	near := r.start().near(r.leaf("client"))
	for _, size := range []int{shortBurst - 1, shortBurst, 5 << 10, 64 << 10, 160 << 10} {
		client, backend := r.pair(near.addr)
		go backend.Write(stream()[:size])
		if got := Must(io.ReadAll(io.LimitReader(client, int64(size)))); !bytes.Equal(got, stream()[:size]) {
			t.Fatalf("a burst of %d bytes is garbled", size)
		}
		time.Sleep(2 * holdUnasked)
		reset(client)
		expectReset(t, backend)
	}
}
