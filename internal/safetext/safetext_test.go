package safetext

import (
	"errors"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var cases = map[string]string{
	`CN=Müller\, "日本" �`:   `CN=Müller\, "日本" �`,
	"a\r\nb\tc\x00":        `a\r\nb\tc\x00`,
	"\x1b]0;title\a\u009b": `\x1b]0;title\a\u009b`,
	"\u202egpj.exe\u2028":  `\u202egpj.exe\u2028`,
	"\xff\xc3":             `\xff\xc3`,
}

func TestLine(t *testing.T) {
	for in, want := range cases {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %s, want %s", in, got, want)
		}
	}
}

func TestError(t *testing.T) {
	cause := errors.New("a\nb")
	if err := Error(cause); err.Error() != `a\nb` || !errors.Is(err, cause) || Error(nil) != nil {
		t.Errorf("got %q", err)
	}
}

func FuzzLine(f *testing.F) {
	for in := range cases {
		f.Add(in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		out := Line(in)
		if !utf8.ValidString(out) || strings.ContainsFunc(out, unicode.IsControl) || Line(out) != out {
			t.Errorf("Line(%q) = %q", in, out)
		}
	})
}
