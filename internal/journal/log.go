// Package journal keeps the record of a process's handshakes: a log of reports, and a file of metrics.
package journal

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/report"
)

// A Log appends one line of JSON for each report and each [Event].
//
// A program may exit right after a handshake, so that waits until its line has been
// written, however many are before it. But a full pipe or a lost file server must not hold
// it up, so nobody waits while one write takes too long. Lines are dropped only if they
// cannot be written, or if such a stall outlasts the queue, and the log then says how many.
type Log struct {
	name string
	open func() (io.Writer, error)

	inForce atomic.Pointer[InForce] // the last that has been noted

	// These belong to whoever is draining.
	out      io.Writer   // nil until it is open
	file     os.FileInfo // of out, if that is a regular file
	torn     bool        // the last line lacks its end
	patience time.Duration

	mu         sync.Mutex
	queue      [][]byte
	size       int           // of the queue
	written    chan struct{} // closed when the queue as it is has been written; nil if nobody waits for that
	draining   bool
	stallsAt   time.Time // when the write in progress will have taken too long; zero between writes
	unwritten  int       // lines that are queued, or being written
	lost       int       // lines that no record has told of yet
	retrying   bool      // to tell of those
	complained bool
}

const (
	pipePatience = 100 * time.Millisecond
	diskPatience = time.Second
	maxQueue     = 32 << 20 // some 20,000 reports
	retryPause   = time.Second
)

var logs sync.Map // an absolute path, or "stderr", to its *Log

// Open returns the one log of a name, which is an absolute path or "stderr". A new file is readable only by its owner.
func Open(name string) *Log {
	l := &Log{name: name, patience: diskPatience}
	l.open = l.openFile
	if name == "stderr" {
		l.open, l.patience = stderr, pipePatience
	}
	known, _ := logs.LoadOrStore(name, l)
	return known.(*Log)
}

func (l *Log) openFile() (io.Writer, error) {
	file, err := os.OpenFile(l.name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	l.file, l.torn = nil, false
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		l.patience = pipePatience
	} else if l.file = info; info.Size() > 0 {
		if old, err := os.Open(l.name); err == nil {
			last := []byte{'\n'}
			old.ReadAt(last, info.Size()-1)
			l.torn = last[0] != '\n'
			old.Close()
		}
	}
	return file, nil
}

// followRotation moves to a new file if ours has lost its name, since whatever has taken that away will
// soon delete it. A program that has given up the right to make a new one goes on with the old.
func (l *Log) followRotation() {
	if l.file == nil {
		return
	}
	if info, err := os.Stat(l.name); err == nil && os.SameFile(info, l.file) {
		return
	}
	if out, err := l.open(); err == nil {
		l.out.(io.Closer).Close()
		l.out = out
		if inForce := l.inForce.Load(); inForce != nil { // so that each file can be read by itself
			line, _ := json.Marshal(Event{Event: "start", InForce: inForce}.stamped())
			l.put(append(line, '\n'))
		}
	}
}

// Add logs a report.
func (l *Log) Add(r report.Report) {
	l.addJSON(struct {
		Time time.Time `json:"time"`
		report.Report
	}{time.Now().UTC(), r})
}

// Note logs an event.
func (l *Log) Note(e Event) {
	l.addJSON(e.stamped())
	if e.InForce != nil {
		l.inForce.Store(e.InForce)
	}
}

// Say writes a line of text to stderr, where it can neither block nor end the program.
func Say(format string, args ...any) {
	Open("stderr").add(fmt.Appendf([]byte("hybridtls: "), format, args...))
}

func (l *Log) addJSON(value any) {
	line, _ := json.Marshal(value) // which cannot fail
	l.add(line)
}

func (l *Log) add(line []byte) {
	l.mu.Lock()
	if l.size+len(line) > maxQueue {
		l.lost++
		l.mu.Unlock()
		return
	}
	l.queue, l.size = append(l.queue, line), l.size+len(line)
	l.unwritten++
	written := l.wake()
	l.mu.Unlock()
	for !l.stalled() {
		select {
		case <-written:
			return
		case <-time.After(pipePatience):
		}
	}
}

// wake has the queue drained, and returns what is closed after that. It needs mu.
func (l *Log) wake() <-chan struct{} {
	if l.written == nil {
		l.written = make(chan struct{})
	}
	if !l.draining {
		l.draining = true
		go l.drain()
	}
	return l.written
}

func (l *Log) stalled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.stallsAt.IsZero() && !time.Now().Before(l.stallsAt)
}

func (l *Log) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.written != nil {
		lines, written := l.queue, l.written
		l.queue, l.size, l.written = nil, 0, nil
		for _, line := range lines {
			if l.admitLoss(); !l.write(line) {
				l.lost++
			}
			l.unwritten--
		}
		l.admitLoss()
		close(written)
	}
	if l.draining = false; l.lost > 0 && !l.retrying {
		l.retrying = true
		time.AfterFunc(retryPause, l.retry)
	}
}

func (l *Log) retry() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retrying = false
	l.wake()
}

func (l *Log) admitLoss() {
	if lost := l.lost; lost > 0 {
		if line, _ := json.Marshal(Event{Event: "lost", Lost: lost}.stamped()); l.write(line) {
			l.lost -= lost
		}
	}
}

// write needs mu, and gives it up meanwhile.
func (l *Log) write(line []byte) (ok bool) {
	l.stallsAt = time.Now().Add(l.patience)
	l.mu.Unlock()
	err := l.send(append(line, '\n'))
	l.mu.Lock()
	l.stallsAt = time.Time{}
	if err != nil && !l.complained && l.name != "stderr" {
		go Say("the log cannot be written, so reports are being lost: %v", err)
	}
	l.complained = err != nil
	return err == nil
}

func (l *Log) send(line []byte) (err error) {
	if l.out == nil {
		if l.out, err = l.open(); err != nil {
			return err
		}
	}
	l.followRotation()
	return l.put(line)
}

func (l *Log) put(line []byte) error {
	if l.torn {
		line = append([]byte{'\n'}, line...)
	}
	n, err := l.out.Write(line)
	if n > 0 {
		l.torn = line[n-1] != '\n'
	}
	return err
}

// exitPatience is how long the end of a program waits for a log that has stalled.
const exitPatience = 2 * time.Second

// Flush is for the end of the program. It brings each file of metrics up to date, and gives each
// log a last chance. If that cannot even take the count of its lost lines, stderr gets it.
func Flush() {
	for m := range allMetrics.Range {
		m.(*Metrics).Write()
	}
	for _, value := range logs.Range {
		l := value.(*Log)
		l.mu.Lock()
		written := l.wake()
		l.mu.Unlock()
		select {
		case <-written:
		case <-time.After(exitPatience):
		}
		l.mu.Lock()
		lost := l.lost + l.unwritten
		l.mu.Unlock()
		if lost > 0 && l.name != "stderr" {
			Say("%d lines of %s have been lost", lost, l.name)
		}
	}
}
