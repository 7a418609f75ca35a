package daemon

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// A Spool is a writer of lines that never blocks and never fails. Where its output
// stalls or has gone, it drops lines, and says how many as soon as it can.
type Spool struct {
	out    io.Writer
	asJSON bool
	total  atomic.Int64 // of the lines that have been dropped

	mu    sync.Mutex
	queue []spooled
	size  int
	idle  chan struct{} // closed when the queue has been written; nil while nobody writes it

	untold int64 // belongs to whoever writes
}

// A spooled is a line, or a count of those that found no room at its place.
type spooled struct {
	line []byte
	lost int64
}

const maxSpooled = 4 << 20

// NewSpool returns one whose records of a loss are in a log's format.
func NewSpool(out io.Writer, asJSON bool) *Spool {
	return &Spool{out: out, asJSON: asJSON}
}

func (s *Spool) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size+len(line) <= maxSpooled {
		s.queue, s.size = append(s.queue, spooled{line: bytes.Clone(line)}), s.size+len(line)
	} else if s.total.Add(1); len(s.queue) > 0 && s.queue[len(s.queue)-1].lost > 0 {
		s.queue[len(s.queue)-1].lost++
	} else {
		s.queue = append(s.queue, spooled{lost: 1})
	}
	if s.idle == nil {
		s.idle = make(chan struct{})
		go s.drain()
	}
	return len(line), nil
}

func (s *Spool) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		next := s.queue[0]
		s.queue[0], s.queue = spooled{}, s.queue[1:]
		s.mu.Unlock()
		s.send(next)
		s.mu.Lock()
		s.size -= len(next.line)
	}
	close(s.idle)
	s.queue, s.idle = nil, nil
}

func (s *Spool) send(next spooled) {
	if s.untold += next.lost; s.untold > 0 {
		var record bytes.Buffer
		NewLogger(&record, s.asJSON).Warn("lines of this log were dropped", "event", "lost", "lost", s.untold)
		if _, err := s.out.Write(record.Bytes()); err == nil {
			s.untold = 0
		}
	}
	if next.line == nil {
		return
	}
	if _, err := s.out.Write(next.line); err != nil {
		s.untold++
		s.total.Add(1)
	}
}

// Flush waits for the queue to be written, but not for long.
func (s *Spool) Flush() {
	s.mu.Lock()
	idle := s.idle
	s.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(2 * time.Second):
		}
	}
}

// Lost returns how many lines have been dropped.
func (s *Spool) Lost() int64 { return s.total.Load() }
