package pemfile

import (
	"encoding/pem"
	"fmt"
	"strings"
	"unicode"
)

const (
	dashes    = "-----"
	beginMark = dashes + "BEGIN"
	endMark   = dashes + "END"
)

// Blocks returns the blocks of a file as people have it. One that is cut off or damaged is an
// error, which comes with the blocks before it.
//
// It gives encoding/pem one block at a time. Given a whole file, that would skip a block
// that is indented or damaged, and so would shorten a chain. Blocks are ASCII, so without
// its zeros a file reads the same in UTF-16, even if a shell appended to it in another encoding.
func Blocks(data []byte) (blocks []*pem.Block, err error) {
	text := strings.ReplaceAll(string(data), "\x00", "")
	if strings.Count(text, beginMark) > MaxBlocks {
		return nil, ErrTooMany
	}
	for {
		outside, rest, found := strings.Cut(text, beginMark)
		if strings.Contains(outside, endMark) {
			return blocks, fmt.Errorf("PEM block %d is cut off: it has no BEGIN line", len(blocks)+1)
		}
		if endsInBeginMark(outside, !found) {
			return blocks, fmt.Errorf("PEM block %d is cut off in its BEGIN line", len(blocks)+1)
		}
		if !found {
			return blocks, nil
		}
		label, rest, _ := strings.Cut(rest, dashes)
		body, rest, _ := strings.Cut(rest, dashes)
		var closed bool
		if text, closed = strings.CutPrefix(rest, "END"+label+dashes); !closed || len(label) > 80 {
			return blocks, fmt.Errorf("PEM block %d is cut off: it has no matching END line", len(blocks)+1)
		}
		label = strings.TrimSpace(label)
		decoded, _ := pem.Decode(fmt.Appendf(nil, "-----BEGIN X-----\n%s\n-----END X-----", plainLines(body)))
		// The only headers in use are those of RFC 1421's encryption.
		if decoded == nil || len(decoded.Headers) > 0 && decoded.Headers["Proc-Type"] == "" {
			return blocks, fmt.Errorf("PEM block %d (%q) is damaged: it is not valid base64", len(blocks)+1, label)
		}
		decoded.Type = label
		blocks = append(blocks, decoded)
	}
}

// WholeBlocks returns those of a damaged file that are whole, wherever the damage is.
func WholeBlocks(data []byte) (whole []*pem.Block) {
	for _, piece := range strings.Split(strings.ReplaceAll(string(data), "\x00", ""), beginMark)[1:] {
		blocks, _ := Blocks([]byte(beginMark + piece))
		whole = append(whole, blocks...)
	}
	return whole
}

// endsInBeginMark reports whether text was cut inside the first word of a block.
// Dashes alone may be a rule, unless the file ends in the middle of their line.
func endsInBeginMark(text string, endOfFile bool) bool {
	last := strings.TrimSpace(text)
	last = strings.TrimSpace(last[strings.LastIndexAny(last, "\r\n")+1:])
	if last == "" || !strings.HasPrefix(beginMark, last) {
		return false
	}
	return len(last) > len(dashes) || (endOfFile && strings.HasSuffix(text, last))
}

// blanks spells line ends as encoding/pem wants them, and not as old Macs, JSON
// and environment files do. It drops what is left of UTF-16's no-break space.
var blanks = strings.NewReplacer("\r\n", "\n", "\r", "\n", `\r\n`, "\n", `\n`, "\n", `\r`, "\n", "\u00a0", "", "\xa0", "")

// plainLines returns the body of a block with no white space but its line ends.
func plainLines(body string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsSpace(r) {
			return -1
		}
		return r
	}, blanks.Replace(body)))
}

// MaxBlocks limits the things in one file, each of which takes far more memory than the least that it needs there.
const MaxBlocks = 100_000

// ErrTooMany is the error past that.
var ErrTooMany = fmt.Errorf("it is over the limit of %d blocks in a file", MaxBlocks)
