// Package safetext makes text from a peer or a file safe to show in a terminal
// or a log, where it could otherwise move the cursor, forge a line or reverse
// the text around it.
package safetext

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Line returns s with invalid UTF-8 and every character that is not printable,
// line breaks and bidirectional controls included, written as a Go escape.
// Backslashes stay as they are, so escaping twice changes nothing more.
func Line(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		char := s[:size]
		if !strconv.IsPrint(r) || (r == utf8.RuneError && size == 1) {
			quoted := strconv.Quote(char)
			char = quoted[1 : len(quoted)-1]
		}
		b.WriteString(char)
		s = s[size:]
	}
	return b.String()
}

// Cell is [Line] for CSV. What a spreadsheet would take for a formula gets an apostrophe in front.
// So it does after a semicolon, at which they split wherever the comma is the decimal mark.
func Cell(s string) string {
	parts := strings.Split(Line(s), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, `" `), "=+-@") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

// Cut returns s, or its start and "..." if it has more than limit bytes.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "..."
}

// Error returns an error that wraps err, and whose message is err's after
// [Line]. It returns nil for nil.
func Error(err error) error {
	if err == nil {
		return nil
	}
	return escaped{err}
}

type escaped struct{ err error }

func (e escaped) Error() string { return Line(e.err.Error()) }
func (e escaped) Unwrap() error { return e.err }
