package testenv

import (
	"encoding/hex"
	"os"
	"strings"
	"testing"
)

// A Record holds the fields of one vector in a NIST .rsp file.
type Record map[string]string

// ReadRSP returns the records of the .rsp file that [Vectors] finds, and so
// skips the test if it is absent. Each record begins with its count field.
func ReadRSP(t testing.TB, elem ...string) []Record {
	t.Helper()
	path := Vectors(t, elem...)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var records []Record
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, ok := strings.Cut(line, "=")
		if name = strings.TrimSpace(name); name == "count" {
			records = append(records, Record{})
		}
		if !ok || records == nil {
			t.Fatalf("%s:%d: not a field of a record", path, i+1)
		}
		records[len(records)-1][name] = strings.TrimSpace(value)
	}
	if records == nil {
		t.Fatalf("%s has no records", path)
	}
	return records
}

// Bytes decodes a hexadecimal field, and fails the test if there is none.
func (r Record) Bytes(t testing.TB, name string) []byte {
	t.Helper()
	value, ok := r[name]
	b, err := hex.DecodeString(value)
	if !ok || err != nil {
		t.Fatalf("record %s has no hexadecimal field %q", r["count"], name)
	}
	return b
}
