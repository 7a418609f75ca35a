package summary

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/hybridtls/hybridtls/internal/safetext"
)

// MaxLine limits a line of a log. The longest report has less than a tenth of it.
const MaxLine = 4 << 20

var errLongLine = fmt.Errorf("a line is over the limit of %d bytes", MaxLine)

// A reading is the progress through one log.
type reading struct {
	*Summary
	line, reports, damaged, firstDamaged, lost int64

	isRecent bool // some report is not from before Since

	parts map[bool][]byte // the start of a line that a container's runtime has split, by whether it is of stdout
}

// Add reads one log, which may be compressed with gzip. It passes over a program's own lines,
// and notes in [Summary.Gaps] whatever may hide a handshake.
func (s *Summary) Add(name string, log io.Reader) {
	r := reading{Summary: s, parts: make(map[bool][]byte)}
	gap := func(when bool, format string, args ...any) {
		if when {
			s.Gaps = append(s.Gaps, name+": "+fmt.Sprintf(format, args...))
		}
	}
	err := r.read(log)
	gap(err != nil, "%v", err)
	gap(err == nil && r.reports == 0, "it has no report")
	gap(r.damaged > 0, "damaged lines: %d, of which the first is line %d", r.damaged, r.firstDamaged)
	gap(r.lost > 0, "its writer has lost lines, and says so in line %d", r.lost)
	s.DamagedLines += r.damaged
}

func (r *reading) read(log io.Reader) error {
	in := bufio.NewReaderSize(log, 64<<10)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(in)
		if err != nil {
			return err
		}
		in = bufio.NewReaderSize(unpacked, 64<<10)
	}
	if err := skipHole(in); err != nil {
		return err
	}
	whole := true
	lines := bufio.NewScanner(safetext.NewReader(in))
	lines.Buffer(make([]byte, 64<<10), MaxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		whole = n == 0 || data[n-1] == '\n'
		return n, line, err
	})
	for lines.Scan() {
		r.line++
		line, err := r.unwrap(lines.Text())
		if err != nil {
			return err
		}
		r.take(line, whole)
	}
	for _, part := range r.parts {
		r.take(string(part), false)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errLongLine
	}
	return lines.Err()
}

// skipHole passes the zeros that begin a file which was truncated under its writer.
func skipHole(in *bufio.Reader) error {
	for {
		start, err := in.Peek(in.Size())
		rest := bytes.TrimLeft(start, "\x00")
		if in.Discard(len(start) - len(rest)); err != nil && err != io.EOF {
			return err
		}
		if len(rest) > 0 || err != nil {
			return nil
		}
	}
}

// criPrefix is what Kubernetes's runtimes put before each line, or each part of one.
var criPrefix = regexp.MustCompile(`^\d{4}-\S+ (stdout|stderr) ([PF]) `)

// unreadable stands for a message that the journal has withheld, as it does a long one without --all.
const unreadable = "\x00"

// unwrap returns the line that a program wrote, or "" while that has further parts to come.
func (r *reading) unwrap(line string) (string, error) {
	var stream string
	var partial bool
	switch {
	case strings.HasPrefix(line, `{"log":`) && gjson.Valid(line): // Docker's
		stream, line = gjson.Get(line, "stream").Str, gjson.Get(line, "log").Str
		partial = len(line) >= dockerPart && !strings.HasSuffix(line, "\n")
	case strings.HasPrefix(line, "{") && strings.Contains(line, `"MESSAGE"`) && gjson.Valid(line) && gjson.Get(line, "MESSAGE").Exists():
		partial = gjson.Get(line, "CONTAINER_PARTIAL_MESSAGE").Bool()
		line = journalMessage(gjson.Get(line, "MESSAGE"))
	default:
		if match := criPrefix.FindStringSubmatch(line[:min(len(line), 64)]); match != nil {
			stream, partial, line = match[1], match[2] == "P", line[len(match[0]):]
		}
	}
	isStdout := stream == "stdout"
	start := r.parts[isStdout]
	switch {
	case len(start)+len(line) > MaxLine:
		return "", errLongLine
	case partial:
		r.parts[isStdout] = append(start, line...)
		return "", nil
	}
	delete(r.parts, isStdout)
	return string(start) + line, nil
}

// dockerPart is the size at which Docker splits a line.
const dockerPart = 16 << 10

// journalMessage takes text, or the numbers of its bytes if it has a control character.
func journalMessage(message gjson.Result) string {
	if message.Type == gjson.String {
		return message.Str
	}
	if !message.IsArray() {
		return unreadable
	}
	var text []byte
	for _, number := range message.ForEach {
		text = append(text, byte(number.Uint()))
	}
	return string(text)
}

// take counts a line. One that is not whole is the last of its log.
func (r *reading) take(line string, whole bool) {
	if line = strings.TrimSpace(line); line == "" {
		return
	}
	e := parse(line)
	if e.kind == isReport {
		r.reports++
	}
	switch {
	case !r.Since.IsZero() && e.before(r.Since):
		if !r.isRecent { // or else logs have been joined with the newest first
			r.damaged, r.lost = 0, 0 // which were earlier still
		}
		if e.kind == isReport {
			r.LeftOut++
		}
	case e.kind == isReport:
		r.isRecent = true
		r.count(&e.Report)
	case e.kind == isLoss:
		r.lost = r.line
	case e.kind == isOther:
		r.OtherLines++
	case !whole && strings.Count(line, "transport") <= 1 && !strings.Contains(line, unreadable): // it is still being written
	default:
		if r.damaged++; r.damaged == 1 {
			r.firstDamaged = r.line
		}
	}
}
