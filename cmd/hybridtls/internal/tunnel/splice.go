package tunnel

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/record"
)

// An end is one of the two connections that a splice joins. Its Read returns
// io.EOF only if the peer ended its direction, and never because of a reset.
type end interface {
	io.ReadWriter
	SetReadDeadline(time.Time) error

	// CloseWrite ends our direction, behind all that was written.
	CloseWrite() error

	// inspect returns how much of what was written has yet to arrive, if that is
	// known, and an error if the peer has gone. It does not block.
	inspect() (backlog int, err error)

	// finish waits until what was written has arrived or ctx ends, and then closes.
	// The cause is nil if both directions were complete, and otherwise the peer is told.
	finish(ctx context.Context, cause error) error

	// abort resets the connection at once, and interrupts every other method.
	abort()
}

var (
	// errLeft is the error of a peer that has gone after it ended its direction.
	// Nothing that it sent is lost, so that is still passed on, however long it takes.
	errLeft = errors.New("the peer ended its stream, and has gone")

	errStalled = errors.New("the peer has gone, and the other side does not take its last bytes")
	errIdle    = errors.New("no byte has moved within the idle timeout")
)

const (
	// grace is how long the last bytes of a failed tunnel wait for a receiver that
	// takes none. By then its buffer is full, and a direct connection gives it no more.
	grace = 2 * time.Second

	// watchPeriod is how often we look for a failure that no Read would meet.
	watchPeriod = 250 * time.Millisecond
)

// A flow is the state of one direction.
type flow uint8

const (
	reading flow = iota
	writing
	complete // all of it has been written, with its end
	broken
)

// A splice copies between two ends. When one of them fails, it still passes on
// all that it can read from that one, and only then resets the other.
//
// It has a goroutine for each direction, and a timer that runs only while one of
// those is not waiting in Read.
type splice struct {
	ends      [2]end // the client's side, and the server's
	idleLimit time.Duration
	done      func(ending)

	mu        sync.Mutex
	flows     [2]flow // from each end
	gone      [2]bool // nothing more can be written to that end
	ending    ending
	hurried   bool               // the grace applies
	giveUp    context.CancelFunc // set once the ends are being finished
	over      bool
	timer     *time.Timer
	watching  bool // the timer will fire within watchPeriod
	moved     bool // since the timer last fired
	lastMoved time.Time
	backlog   int
}

// An ending says how a splice ended.
type ending struct {
	err   error    // nil if both directions were complete
	blame int      // the index of the end that failed first, or neither
	bytes [2]int64 // passed on from each end
}

// These index the ends of a splice.
const (
	clientSide = 0
	serverSide = 1
	neither    = -1
)

// newSplice returns one that will call done once, after it has closed both ends.
func newSplice(client, server end, idleLimit time.Duration, done func(ending)) *splice {
	return &splice{ends: [2]end{client, server}, idleLimit: idleLimit, done: done, lastMoved: time.Now(), ending: ending{blame: neither}}
}

// start returns at once, so that an idle tunnel does not keep the large stack of its handshake.
func (s *splice) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keepWatching()
	go s.pump(clientSide)
	go s.pump(serverSide)
}

// A direction waits with a small buffer, and borrows a large one while its source is busy.
const (
	smallBuffer = 2 << 10
	busyFor     = 100 * time.Millisecond
)

var largeBuffers = sync.Pool{New: func() any { return new([record.Batch]byte) }}

func (s *splice) pump(from int) {
	small := make([]byte, smallBuffer)
	for more := true; more; {
		n, err := s.ends[from].Read(small)
		more = s.pass(from, small[:n], err)
		if more && n == len(small) {
			more = s.pumpWhileBusy(from)
		}
	}
}

func (s *splice) pumpWhileBusy(from int) (more bool) {
	source, large := s.ends[from], largeBuffers.Get().(*[record.Batch]byte)
	defer largeBuffers.Put(large)
	defer source.SetReadDeadline(time.Time{})
	for {
		source.SetReadDeadline(time.Now().Add(busyFor))
		n, err := source.Read(large[:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = nil
		}
		if more := s.pass(from, large[:n], err); !more || n < smallBuffer {
			return more
		}
	}
}

// pass hands on the result of one Read, and reports whether the direction goes on.
func (s *splice) pass(from int, data []byte, readErr error) (more bool) {
	to := 1 - from
	var writeErr error
	s.update(from, writing, 0)
	if len(data) > 0 {
		_, writeErr = s.ends[to].Write(data)
	}
	if writeErr == nil && readErr == io.EOF {
		writeErr = s.ends[to].CloseWrite()
	}
	switch {
	case writeErr != nil:
		s.fail(from, to, writeErr, 0)
	case readErr == io.EOF:
		s.update(from, complete, len(data))
	case readErr != nil:
		s.fail(from, from, readErr, len(data))
	default:
		s.update(from, reading, len(data))
		return true
	}
	return false
}

func (s *splice) update(from int, state flow, passed int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flows[from] = state
	s.ending.bytes[from] += int64(passed)
	s.moved = true
	s.advance()
}

// fail ends the direction from one end, because of an error of the end at fault.
func (s *splice) fail(from, fault int, err error, passed int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.giveUp != nil {
		return // finish has caused it, or will meet it
	}
	// A write knows only that the peer has gone, but a read may have its alert.
	if s.ending.err == errLeft || from == fault && s.ending.blame == fault {
		s.ending.err = nil
	}
	s.flows[from] = broken
	s.ending.bytes[from] += int64(passed)
	s.lose(fault, err)
	s.hurry()
	s.advance()
}

// lose notes that an end has gone. It needs mu, as do hurry, advance and keepWatching.
func (s *splice) lose(i int, err error) {
	s.gone[i] = true
	if s.ending.err == nil {
		s.ending.err, s.ending.blame = err, i
	}
}

func (s *splice) hurry() {
	if !s.hurried {
		s.hurried, s.moved = true, true
	}
}

// advance starts to finish the ends, once no more bytes can reach either.
func (s *splice) advance() {
	s.keepWatching()
	spent := func(i int) bool { return s.flows[i] >= complete && (s.gone[i] || s.flows[1-i] >= complete) }
	if s.giveUp != nil || !spent(clientSide) && !spent(serverSide) {
		return
	}
	if s.flows == [2]flow{complete, complete} {
		s.gone, s.hurried, s.ending.err, s.ending.blame = [2]bool{}, false, nil, neither // finish will tell if anything is lost
	}
	var ctx context.Context
	ctx, s.giveUp = context.WithCancel(context.Background())
	go s.finish(ctx, s.gone, s.ending.err)
}

func (s *splice) keepWatching() {
	switch {
	case s.timer == nil:
		s.timer = time.AfterFunc(watchPeriod, s.watch)
	case !s.watching && !s.over:
		s.timer.Reset(watchPeriod)
	}
	s.watching = true
}

func (s *splice) finish(ctx context.Context, gone [2]bool, cause error) {
	// QUIC comes last, because its way of finishing tells the peer the result.
	order := []int{clientSide, serverSide}
	if _, ok := s.ends[clientSide].(*quicEnd); ok {
		order = []int{serverSide, clientSide}
	}
	for _, i := range order {
		if gone[i] {
			s.ends[i].abort()
		}
	}
	for _, i := range order {
		if gone[i] {
			continue
		}
		if err := s.ends[i].finish(ctx, cause); err != nil {
			cause = cmp.Or(cause, err)
			s.mu.Lock()
			s.lose(i, err)
			s.mu.Unlock()
		}
	}
	s.mu.Lock()
	s.over = true
	s.timer.Stop()
	s.giveUp()
	result := s.ending
	s.mu.Unlock()
	s.done(result)
}

// watch finds the failures of an end that nobody is reading, and applies the time limits.
func (s *splice) watch() {
	if err := s.overdue(); err != nil {
		s.abort(err)
	}
}

func (s *splice) overdue() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over {
		return nil
	}
	backlog := 0
	for i, e := range s.ends {
		waiting, err := e.inspect()
		backlog += waiting
		if err == nil || s.giveUp != nil {
			continue
		}
		s.lose(i, err)
		if s.flows[i] != complete && !errors.Is(err, errLeft) {
			s.hurry()
		}
	}
	if s.moved || backlog != s.backlog {
		s.lastMoved = time.Now()
	}
	s.moved, s.backlog = false, backlog
	s.advance()

	// Stdout has no socket's buffer behind it, and holds nothing that others need.
	_, isStdio := s.ends[clientSide].(stdioEnd)
	printing := isStdio && s.flows[serverSide] == writing

	switch still := time.Since(s.lastMoved); {
	case s.hurried && still >= grace && !printing:
		return errStalled
	case s.idleLimit > 0 && still >= s.idleLimit:
		return errIdle
	case s.flows != [2]flow{reading, reading} || s.hurried || s.idleLimit > 0 && backlog > 0:
		s.timer.Reset(watchPeriod)
	case s.idleLimit > 0:
		s.watching = false
		s.timer.Reset(s.idleLimit - still)
	default:
		s.watching = false
	}
	return nil
}

// abort resets both ends at once.
func (s *splice) abort(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending.err == nil || s.ending.err == errLeft {
		s.ending.err = cause
	}
	s.flows, s.gone = [2]flow{broken, broken}, [2]bool{true, true}
	s.advance()
	s.giveUp()
}
