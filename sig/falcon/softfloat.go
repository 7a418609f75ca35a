package falcon

import (
	"errors"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
)

var errSoftFloat = errors.New("falcon: this build has software floating point, whose timing would give the key away; sign with ML-DSA instead")

var floatsAreSoft = sync.OnceValue(func() bool { return slices.ContainsFunc(buildinfo.Own().Settings, asksForSoftFloat) })

func asksForSoftFloat(s debug.BuildSetting) bool {
	return s.Key == "GOARM" && s.Value == "5" || slices.Contains([]string{"GOARM", "GO386", "GOMIPS", "GOMIPS64"}, s.Key) && strings.HasSuffix(s.Value, "softfloat")
}
