package outfile

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func TestPublishKeepsNewcomer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	staged, err := stage(Public(path, "", []byte("ours")))
	Succeed(cmp.Or(err, Replace(path, []byte("theirs"))))
	defer staged.discard()
	if err := staged.publish(false); err == nil {
		t.Error("no error for a file that appeared after the check")
	}
	if got, _ := os.ReadFile(path); string(got) != "theirs" {
		t.Errorf("the file now holds %q", got)
	}
}
