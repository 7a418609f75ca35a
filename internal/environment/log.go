package environment

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/report"
)

// A log appends one line of JSON for each report.
//
// A program may exit right after a handshake, so that waits until its line has been
// written. But a full pipe or a lost file server must not hold it up. A line that
// takes longer than patience marks the log as stalled, and until all the lines
// before it are written, no handshake waits.
type log struct {
	stderr io.Writer

	turn chan struct{} // full while opening or writing; unlike a mutex, it keeps lines in order
	out  io.Writer     // nil if it could not be opened

	waiting    atomic.Int32 // lines
	stalled    atomic.Bool
	complained atomic.Bool
}

const (
	patience   = 100 * time.Millisecond
	maxWaiting = 1024
)

// newLog opens the file now, before the program can change its directory or its user.
func newLog(name string, stderr io.Writer) *log {
	l := &log{stderr: stderr, turn: make(chan struct{}, 1)}
	if name == "stderr" {
		l.out = stderr
		return l
	}
	l.turn <- struct{}{}
	l.run(func() error {
		defer func() { <-l.turn }()
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err == nil {
			l.out = file
		}
		return err
	})
	return l
}

func (l *log) add(r report.Report) {
	line, _ := json.Marshal(struct { // which cannot fail
		Time time.Time `json:"time"`
		report.Report
	}{time.Now().UTC(), r})
	l.run(func() (err error) {
		l.turn <- struct{}{}
		defer func() { <-l.turn }()
		if l.out != nil {
			_, err = l.out.Write(append(line, '\n'))
		}
		return err
	})
}

// run does a job on a goroutine of its own, and waits for it unless the log is stalled.
func (l *log) run(job func() error) {
	if l.waiting.Add(1) > maxWaiting {
		l.waiting.Add(-1)
		go l.complain(errors.New("it takes no more lines"))
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		l.complain(job())
		if l.waiting.Add(-1) == 0 {
			l.stalled.Store(false)
		}
	}()
	if l.stalled.Load() {
		return
	}
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	select {
	case <-done:
	case <-timeout.C:
		l.stalled.Store(true)
	}
}

func (l *log) complain(err error) {
	if err != nil && !l.complained.Swap(true) {
		fmt.Fprintln(l.stderr, "hybridtls: HYBRIDTLS_REPORT cannot be written, so reports are being lost:", err)
	}
}
