package falcon

import (
	"errors"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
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

// Only the go command records a build's settings.
func TestSoftFloatIsFoundWithoutARecord(t *testing.T) {
	recorded := buildinfo.Own
	soft := slices.ContainsFunc(recorded().Settings, asksForSoftFloat)
	defer func() { buildinfo.Own = recorded }()
	buildinfo.Own = func() *debug.BuildInfo { return new(debug.BuildInfo) }
	if _, err := testKey(Falcon512()).Sign(nil, nil, nil); errors.Is(err, errSoftFloat) != soft {
		t.Errorf("software floating point is %v, and signing gives %v", soft, err)
	}
}
