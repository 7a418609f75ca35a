package anchor

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func TestIDs(t *testing.T) {
	for text, want := range map[string]ID{"32473.1": "\x81\xfd\x59\x01", "0": "\x00", "1.18446744073709551616": "\x01\x82" + ID(strings.Repeat("\x80", 8)) + "\x00"} {
		if id, err := ParseID(text); id != want || id.String() != text {
			t.Errorf("%s gives %q, %s and %v", text, string(id), id, err)
		}
	}
	for _, text := range []string{"", "1.", ".1", "1..2", "-1", "a", " 1", strings.Repeat("1.", MaxID) + "1"} {
		if _, err := ParseID(text); err == nil {
			t.Errorf("%q passes for an ID", text)
		}
	}
	if text := ID("\x80\x01").String(); text != "0x8001" {
		t.Error(text)
	}
}

func TestPatterns(t *testing.T) {
	pattern := Must(ParsePattern("7.{100-200}.{128-}"))
	if pattern != "\x07\x07\x64\x81\x48\x81\x00\x80" {
		t.Errorf("%q", pattern)
	}
	for text, want := range map[string]bool{
		"7.100.128": true, "7.200.99999999999999999999999": true, "7.128.128": true,
		"7.99.128": false, "7.201.128": false, "7.100.127": false, "8.100.128": false, "7.100": false, "7.100.128.0": false,
	} {
		if pattern.Contains(Must(ParseID(text))) != want {
			t.Errorf("%s is not %v", text, want)
		}
	}
	if pattern.Contains("\x07\x80\x64\x81\x00") || pattern.Contains("\x07\x64\x81") || Pattern("\x07").Contains("\x07") || Pattern("\x80\x80").Contains("\x07") {
		t.Error("something malformed matches")
	}
	for _, text := range []string{"", "1.", "{1}", "{2-1}", "{-1}", "{1-2", "{1.2-3}"} {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%q passes for a pattern", text)
		}
	}
}

func TestProperties(t *testing.T) {
	const id, groups, gate, unknown = "\x00\x00\x00\x01\x05", "\x00\x01\x00\x05\x00\x03\x02\x07\x80", "\x00\x02\x00\x00", "\x00\x09\x00\x01x"
	list := func(entries string) []byte { return append([]byte{0, byte(len(entries))}, entries...) }
	p := Must(New("5", []string{"{7-}"}, true))
	if !bytes.Equal(p.Bytes(), list(id+groups+gate)) || !reflect.DeepEqual(Must(ParseProperties(list(id+groups+gate+unknown))), p) {
		t.Errorf("%q", p.Bytes())
	}
	for _, entries := range []string{id + id, gate + id, "\x00\x00\x00\x00", "\x00\x02\x00\x01x", "\x00\x01\x00\x02\x00\x00", id[:4]} {
		if _, err := ParseProperties(list(entries)); err == nil {
			t.Errorf("%q passes", entries)
		}
	}
}

func FuzzProperties(f *testing.F) {
	f.Add(Must(New("32473.1", []string{"32473.2.{3-}"}, true)).Bytes(), "\x05")
	f.Fuzz(func(t *testing.T, data []byte, id string) {
		Pattern(data).Contains(ID(id))
		if p, err := ParseProperties(data); err == nil && !reflect.DeepEqual(Must(ParseProperties(p.Bytes())), p) {
			t.Errorf("%+v changes when it is written again", p)
		}
		if again, err := ParseID(ID(id).String()); err == nil && again != ID(id) {
			t.Errorf("%q became %q", id, string(again))
		}
	})
}
