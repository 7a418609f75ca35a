package inventory

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func TestVariablesCountForNothingInSecureMode(t *testing.T) {
	for secure, want := range []string{"require-all", "require-kex"} {
		dir := t.TempDir()
		var vector any = []uint64{6, 4096, 23, uint64(secure), 0, 0}
		if strconv.IntSize == 32 {
			vector = []uint32{6, 4096, 23, uint32(secure), 0, 0}
		}
		PutFile(filepath.Join(dir, "auxv"), Must(binary.Append(nil, binary.NativeEndian, vector)))
		PutFile(filepath.Join(dir, "environ"), "HYBRIDTLS_POLICY=require-all\x00")
		Succeed(os.Symlink(Must(os.Executable()), filepath.Join(dir, "exe")))
		p := Program{Rebuilt: true, MinimumPolicy: "require-kex"}
		if err := p.addVariables(dir); err != nil || p.Policy != want {
			t.Errorf("with AT_SECURE=%d the policy is %q, and the error %v", secure, p.Policy, err)
		}
	}
}
