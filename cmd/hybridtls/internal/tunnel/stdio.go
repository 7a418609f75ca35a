package tunnel

import (
	"context"
	"fmt"
	"io"
	"time"
)

// Stdio is the input and output of a command.
type Stdio struct {
	In  io.Reader
	Out io.Writer // closed at the end of the server's stream, if it can be

	// Interactive makes the end of the server's stream end the input too.
	Interactive bool
}

// Pipe joins stdio to the link until both directions have ended, or ctx does.
// It returns nil only if both were complete.
func (l Link) Pipe(ctx context.Context, stdio Stdio) error {
	remote, err := l.end(ctx)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	s := newSplice(newStdioEnd(stdio), remote, 0, func(e ending) { done <- e.err })
	s.start()
	defer context.AfterFunc(ctx, func() { s.abort(context.Cause(ctx)) })()
	return <-done
}

// A stdioEnd reads through a pipe, because nothing can interrupt a read of stdin itself.
type stdioEnd struct {
	Stdio
	*io.PipeReader
	feed *io.PipeWriter
}

func newStdioEnd(stdio Stdio) stdioEnd {
	input, feed := io.Pipe()
	go func() {
		_, err := io.Copy(feed, stdio.In)
		if err != nil {
			err = fmt.Errorf("reading the input: %w", err)
		}
		feed.CloseWithError(err)
	}()
	return stdioEnd{stdio, input, feed}
}

func (e stdioEnd) Write(p []byte) (int, error) {
	n, err := e.Out.Write(p)
	if err != nil {
		e.feed.CloseWithError(err)
	}
	return n, err
}

func (e stdioEnd) CloseWrite() error {
	if e.Interactive {
		e.feed.Close()
	}
	if out, ok := e.Out.(io.Closer); ok {
		return out.Close()
	}
	return nil
}

func (stdioEnd) SetReadDeadline(time.Time) error       { return nil }
func (stdioEnd) inspect() (int, error)                 { return 0, nil }
func (e stdioEnd) finish(context.Context, error) error { return e.Close() }
func (e stdioEnd) abort()                              { e.Close() }
