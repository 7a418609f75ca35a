package environment

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

var ourVariables = []string{
	"HYBRIDTLS", "HYBRIDTLS_CONFIG", "HYBRIDTLS_POLICY", "HYBRIDTLS_REPORT",
	"HYBRIDTLS_GROUPS", "HYBRIDTLS_SCHEMES", "HYBRIDTLS_HELLO_SIZE", "HYBRIDTLS_ANNOUNCE_CA",
}

// ours returns the values of our variables. A name that is one slip away from one of those
// is an error, since it would enforce nothing. Any other name with our prefix is somebody
// else's, as when Kubernetes sets HYBRIDTLS_PORT for a service of that name.
func ours(environ []string) (map[string]string, error) {
	var values map[string]string
	for _, entry := range slices.Backward(environ) { // the first of two counts, as for Getenv
		name, value, _ := strings.Cut(entry, "=")
		upper := strings.ToUpper(name)
		if slices.Contains(ourVariables, name) || runtime.GOOS == "windows" && slices.Contains(ourVariables, upper) {
			if values == nil {
				values = make(map[string]string)
			}
			values[upper] = value
		} else if i := slices.IndexFunc(ourVariables, func(our string) bool { return withinOneSlip(upper, our) }); i >= 0 && value != "" {
			return nil, fmt.Errorf("the variable %q has no effect; rename it to %s, or unset it", name, ourVariables[i])
		}
	}
	return values, nil
}

// withinOneSlip reports whether at most one letter has been added, left out, changed, or swapped with the next.
func withinOneSlip(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= 1
	}
	swapped := min(len(a), len(b)) > 1 && a[0] == b[1] && a[1] == b[0] && a[2:] == b[2:]
	return a[1:] == b || a == b[1:] || a[1:] == b[1:] || swapped
}
