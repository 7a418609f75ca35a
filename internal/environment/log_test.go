package environment

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hybridtls/hybridtls/report"
)

func TestLogAppendsLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		name := filepath.Join(t.TempDir(), "log")
		for range 2 {
			newLog(name, io.Discard).add(report.Report{ServerName: "a\nb"})
		}
		if text, _ := os.ReadFile(name); strings.Count(string(text), "\n") != 2 || strings.Count(string(text), `"server_name":"a\nb"`) != 2 {
			t.Errorf("the log has %s", text)
		}
	})
}

func TestLogThatCannotBeWritten(t *testing.T) {
	names := []string{filepath.Join(t.TempDir(), "missing", "log")}
	if _, err := os.Stat("/dev/full"); err == nil {
		names = append(names, "/dev/full")
	}
	for _, name := range names {
		synctest.Test(t, func(t *testing.T) {
			var stderr bytes.Buffer
			l := newLog(name, &stderr)
			l.add(report.Report{})
			l.add(report.Report{})
			if strings.Count(stderr.String(), "\n") != 1 || !strings.Contains(stderr.String(), name) {
				t.Errorf("stderr has %q", stderr.String())
			}
		})
	}
}

func TestLogThatStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr bytes.Buffer
		reader, writer := io.Pipe()
		l := newLog("stderr", &stderr)
		l.out = writer
		start := time.Now()
		for range 2 * maxWaiting {
			l.add(report.Report{})
		}
		synctest.Wait()
		if waited := time.Since(start); waited > patience || strings.Count(stderr.String(), "\n") != 1 {
			t.Errorf("handshakes waited for %v, and stderr has %q", waited, stderr.String())
		}

		var read bytes.Buffer
		go io.Copy(&read, reader)
		synctest.Wait()
		l.add(report.Report{})
		synctest.Wait()
		writer.Close()
		synctest.Wait()
		if lines := strings.Count(read.String(), "\n"); lines != maxWaiting+1 {
			t.Errorf("%d lines arrived, want the %d that were held, and one more", lines, maxWaiting)
		}
	})
}
