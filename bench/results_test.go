package bench

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// testdata/format1.json is a stored sample of format 1, and must never change.
func TestStoredResultsStayReadable(t *testing.T) {
	stored := Must(os.ReadFile("testdata/format1.json"))
	var before, after any
	json.Unmarshal(stored, &before)
	json.Unmarshal(Must(json.Marshal(Must(ReadResults(bytes.NewReader(stored))))), &after)
	if path := missing(before, after); path != "" {
		t.Errorf("reading and writing lost or changed %s", path)
	}
	for text, want := range map[string]string{
		`{"format":2,"rows":{}}`: "format 2", `{}`: "no format", `[1`: "not a file of results", ``: "not a file of results",
	} {
		if _, err := ReadResults(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives error %v, want %q", text, err, want)
		}
	}
}

// missing returns the path of a value of old that current lacks. It may have more.
func missing(old, current any) string {
	switch old := old.(type) {
	case map[string]any:
		fields, _ := current.(map[string]any)
		for name, value := range old {
			if path := missing(value, fields[name]); path != "" {
				return name + "." + path
			}
		}
	case []any:
		items, _ := current.([]any)
		if len(items) != len(old) {
			return "length"
		}
		for i, value := range old {
			if path := missing(value, items[i]); path != "" {
				return path
			}
		}
	default:
		if !reflect.DeepEqual(old, current) {
			return "value"
		}
	}
	return ""
}
