package tunnel

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// One packet from sendfile takes more than a quarter of the usual buffer.
func TestHeldByteDoesNotBlockSendfile(t *testing.T) {
	dir, want := t.TempDir(), stream()[:1<<20]
	PutFile(filepath.Join(dir, "file"), want)
	file, listener := Must(os.Open(filepath.Join(dir, "file"))), Must(net.Listen("unix", filepath.Join(dir, "s")))
	defer file.Close()
	defer listener.Close()
	ours, theirs := Must(net.Dial("unix", listener.Addr().String())), Must(listener.Accept())
	defer ours.Close()
	go func() {
		io.Copy(theirs, file)
		theirs.Close()
	}()
	time.Sleep(20 * time.Millisecond) // for the sender to fill its buffer
	ours.SetDeadline(time.Now().Add(10 * time.Second))
	reader, _ := holdLastByte(ours)
	if got, err := io.ReadAll(reader); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d of %d bytes: %v", len(got), len(want), err)
	}
}
