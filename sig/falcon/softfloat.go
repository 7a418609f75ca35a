package falcon

import (
	"errors"
	"math"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
)

var errSoftFloat = errors.New("falcon: this build has software floating point, whose timing would give the key away; sign with ML-DSA instead")

// infinity is a variable, so that it is converted at run time.
var infinity = math.Inf(1)

// floatsAreSoft looks for two signs, as no build tag tells on ARM and either sign can be missing.
// Go's software converts infinity to zero where hardware gives an extreme integer, but the
// language does not promise that. And only the go command records a build's settings.
func floatsAreSoft() bool {
	return int32(infinity) == 0 || slices.ContainsFunc(buildinfo.Own().Settings, asksForSoftFloat)
}

func asksForSoftFloat(s debug.BuildSetting) bool {
	return s.Key == "GOARM" && s.Value == "5" || slices.Contains([]string{"GOARM", "GO386", "GOMIPS", "GOMIPS64"}, s.Key) && strings.HasSuffix(s.Value, "softfloat")
}
