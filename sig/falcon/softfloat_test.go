package falcon

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestWhichBuildsHaveSoftFloat(t *testing.T) {
	for text, want := range map[string]bool{
		"GOARM=5": true, "GOARM=7,softfloat": true, "GO386=softfloat": true, "GOMIPS64=softfloat": true,
		"GOARM=5,hardfloat": false, "GOARM=7": false, "GO386=sse2": false, "-tags=softfloat": false,
	} {
		if key, value, _ := strings.Cut(text, "="); asksForSoftFloat(debug.BuildSetting{Key: key, Value: value}) != want {
			t.Errorf("%s is not %v", text, want)
		}
	}
}
