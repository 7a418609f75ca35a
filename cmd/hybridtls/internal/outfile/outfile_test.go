package outfile

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

func TestPublishKeepsNewcomer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	staged, err := stage(Public(path, "", []byte("ours")))
	if err := cmp.Or(err, Replace(path, []byte("theirs"))); err != nil {
		t.Fatal(err)
	}
	defer staged.discard()
	if err := staged.publish(false); err == nil {
		t.Error("no error for a file that appeared after the check")
	}
	if got, _ := os.ReadFile(path); string(got) != "theirs" {
		t.Errorf("the file now holds %q", got)
	}
}
