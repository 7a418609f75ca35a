package must

import (
	"strings"
	"testing"
)

// WantEqual checks one value, and names it if it is wrong.
func WantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// WantText checks that text has all the parts.
func WantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// WantError checks that there is an error, whose message has all the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want one with %q", parts)
	} else {
		WantText(t, err.Error(), parts...)
	}
}

// WantVerdict checks for an error with that text, or for none if it is empty.
func WantVerdict(t testing.TB, err error, want string) {
	t.Helper()
	if want != "" {
		WantError(t, err, want)
	} else if err != nil {
		t.Error(err)
	}
}
