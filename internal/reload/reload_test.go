package reload

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// A text is a watched file that can be made to fail.
type text struct {
	t    *testing.T
	name string

	mu      sync.Mutex
	inUse   string
	fault   error
	reports []error
}

func watchText(t *testing.T, content string) (*text, *Reloader) {
	x := &text{t: t, name: filepath.Join(t.TempDir(), "file")}
	x.write(content)
	r := &Reloader{Groups: []*Group{{Files: []string{x.name}, Load: func() (func() error, error) {
		x.mu.Lock()
		defer x.mu.Unlock()
		content, err := os.ReadFile(x.name)
		return func() error {
			x.mu.Lock()
			defer x.mu.Unlock()
			x.inUse = string(content)
			return nil
		}, errors.Join(err, x.fault)
	}}}}
	WantVerdict(t, r.Now(), "")
	go r.Watch(t.Context(), time.Second, func(err error) {
		x.mu.Lock()
		defer x.mu.Unlock()
		if err != nil {
			x.reports = append(x.reports, err)
		}
	})
	time.Sleep(time.Second / 2)
	return x, r
}

func (x *text) write(content string) { PutFile(x.name, content) }

func (x *text) fail(err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.fault = err
}

func (x *text) after(looks time.Duration, end string, reports int) {
	x.t.Helper()
	time.Sleep(looks * time.Second)
	synctest.Wait()
	x.mu.Lock()
	defer x.mu.Unlock()
	if !strings.HasSuffix(x.inUse, end) || len(x.reports) != reports {
		x.t.Fatalf("%q is in use after the reports %v, want %q after %d", x.inUse[max(0, len(x.inUse)-9):], x.reports, end, reports)
	}
}

func TestFilesAreTakenAfterTwoEqualLooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x, r := watchText(t, "one")
		x.write("tw")
		x.after(1, "one", 0)
		x.write("two")
		x.after(1, "one", 0)
		x.after(1, "two", 0)
		x.write("three")
		WantVerdict(t, r.Now(), "")
		x.after(0, "three", 0)
	})
}

func TestFailuresAreTriedAgainAndReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x, r := watchText(t, "one")
		x.fail(&fs.PathError{Op: "open", Path: x.name, Err: errors.New("too many open files")})
		x.write("two")
		WantVerdict(t, r.Now(), "too many")
		x.after(5, "one", 0)
		x.fail(nil)
		x.after(1, "two", 0)

		x.fail(errors.New("early"))
		x.write("three")
		x.after(200, "two", 1)
		WantVerdict(t, r.Now(), "early")
		x.fail(nil)
		x.after(61, "three", 1)

		os.Remove(x.name)
		x.after(200, "three", 2)
	})
}

func TestLargeFilesAreSeldomRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bulk := strings.Repeat("x", largeFile)
		x, r := watchText(t, bulk+"1")
		sneak := func(end string) {
			modified := Must(os.Stat(x.name)).ModTime()
			x.write(bulk + end)
			os.Chtimes(x.name, modified, modified)
		}
		sneak("2")
		x.after(50, "1", 0)
		x.after(12, "2", 0)
		sneak("3")
		WantVerdict(t, r.Now(), "")
		x.after(0, "3", 0)
		x.write(bulk + "44")
		x.after(2, "44", 0)
	})
}
