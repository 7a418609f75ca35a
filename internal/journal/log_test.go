package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hybridtls/hybridtls/internal/reload"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/report"
)

// tally returns the number of reports in a log, and of the lines that it says were lost.
func tally(t *testing.T, text string) (reports, lost int) {
	for line := range strings.Lines(text) {
		var e Event
		if err := json.Unmarshal([]byte(line), &e); err != nil && !strings.HasPrefix(line, "torn") {
			t.Errorf("%v in %.100q", err, line)
		} else if lost += e.Lost; err == nil && e.Event == "" {
			reports++
		}
	}
	return reports, lost
}

func TestBurstLosesNothing(t *testing.T) {
	name := filepath.Join(t.TempDir(), "log")
	PutFile(name, "torn")
	var all sync.WaitGroup
	for range 5000 {
		all.Go(func() { Open(name).Add(report.Report{ServerName: "a\nb"}) })
	}
	all.Wait()
	Flush()
	if reports, lost := tally(t, string(Must(os.ReadFile(name)))); reports != 5000 || lost != 0 {
		t.Errorf("%d reports, and %d lost", reports, lost)
	}
}

func TestRotatedLogStartsAgain(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be renamed")
	}
	name := filepath.Join(t.TempDir(), "log")
	l := Open(name)
	l.Note(Event{Event: "start", InForce: &InForce{Policy: "require-all"}})
	l.Add(report.Report{})
	os.Rename(name, name+".1")
	l.Add(report.Report{})
	Flush()
	for _, name := range []string{name + ".1", name} {
		text := string(Must(os.ReadFile(name)))
		first, _, _ := strings.Cut(text, "\n")
		if reports, _ := tally(t, text); reports != 1 || !strings.Contains(first, `"policy":"require-all"`) {
			t.Errorf("%s has %s", name, text)
		}
	}
}

func TestMetricsReplaceOnlyAFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "socket")
	listener, err := net.Listen("unix", name)
	if err != nil {
		t.Skip(err)
	}
	defer listener.Close()
	m := NewMetrics(func() string { return name }, func() []reload.Expiry { return nil })
	defer m.Close()
	if err := m.Write(); err == nil || Must(os.Stat(name)).Mode().IsRegular() {
		t.Errorf("the socket has been replaced, or the error is %v", err)
	}
}

func logTo(out io.Writer) *Log { return &Log{name: "stderr", out: out, patience: pipePatience} }

func TestStallHoldsUpOneHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		l, start := logTo(writer), time.Now()
		const n = maxQueue/100_000 + 10
		for range n {
			l.Add(report.Report{Error: strings.Repeat("x", 100_000)})
		}
		if waited := time.Since(start); waited > pipePatience {
			t.Errorf("handshakes waited for %v", waited)
		}
		var read bytes.Buffer
		go io.Copy(&read, reader)
		synctest.Wait()
		writer.Close()
		synctest.Wait()
		if reports, lost := tally(t, read.String()); lost == 0 || reports+lost != n {
			t.Errorf("%d reports and %d lost, of %d", reports, lost, n)
		}
	})
}

// A disk takes only so many more bytes.
type disk struct {
	sync.Mutex
	bytes.Buffer
	free int
}

func (d *disk) Write(p []byte) (n int, err error) {
	d.Lock()
	defer d.Unlock()
	if n = min(len(p), d.free); n < len(p) {
		p, err = []byte("torn")[:n], errors.New("full")
	}
	d.free -= n
	d.Buffer.Write(p)
	return n, err
}

func TestFullDiskIsAdmittedWithoutAnotherHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{free: 4}
		l := logTo(d)
		for range 3 {
			l.Add(report.Report{})
		}
		d.Lock()
		d.free = 1 << 20
		d.Unlock()
		time.Sleep(2 * retryPause)
		synctest.Wait()
		if reports, lost := tally(t, d.String()); reports != 0 || lost != 3 {
			t.Errorf("the log is %q", d.String())
		}
	})
}
