package whole

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

// An environment is what the variables of a process ask for.
type environment struct {
	ambient settings.Environment
	report  string // a file, or "stderr"
	off     bool   // crypto/tls is left as it is
	warning string
}

func readEnvironment(getenv func(string) string, fips bool) (env environment, err error) {
	same := func(name string) string { return name }
	switches, err := lookUp(getenv, "HYBRIDTLS", []string{"on", "off"}, same)
	if err != nil {
		return env, err
	}
	policies, err := lookUp(getenv, "HYBRIDTLS_POLICY", settings.PolicyNames, same)
	if err != nil {
		return env, err
	}
	if len(switches) > 1 || len(policies) > 1 {
		return env, fmt.Errorf("HYBRIDTLS and HYBRIDTLS_POLICY take one value each")
	}
	a := &env.ambient
	if len(policies) > 0 {
		a.Policy = settings.Policy(slices.Index(settings.PolicyNames, policies[0]))
	}
	if a.Groups, err = lookUp(getenv, "HYBRIDTLS_GROUPS", kex.All(), func(g hybrid.Group) string { return g.Name }); err != nil {
		return env, err
	}
	if a.Schemes, err = lookUp(getenv, "HYBRIDTLS_SCHEMES", pki.Builtin().Schemes(), sig.Scheme.Name); err != nil {
		return env, err
	}
	env.report = getenv("HYBRIDTLS_REPORT")

	switch {
	case a.Policy >= settings.RequireKeyExchange && a.Groups != nil && !slices.ContainsFunc(a.Groups, settings.PostQuantum):
		return env, fmt.Errorf("HYBRIDTLS_POLICY is %s, and HYBRIDTLS_GROUPS has no post-quantum group", policies[0])
	case a.Policy >= settings.RequireAll && a.Schemes != nil && !slices.ContainsFunc(a.Schemes, sig.Scheme.PostQuantum):
		return env, fmt.Errorf("HYBRIDTLS_POLICY is %s, and HYBRIDTLS_SCHEMES has no post-quantum scheme", policies[0])
	case slices.Contains(switches, "off"):
		return env.leftToStd("HYBRIDTLS=off")
	case fips:
		return env.leftToStd("FIPS 140 mode")
	}
	if a.Policy == settings.Prefer {
		a.Disabled = func() []tls.CurveID { return disabledByGODEBUG(getenv("GODEBUG")) } // a program may set it
	}
	return env, nil
}

// leftToStd returns the environment of a program that runs on plain crypto/tls.
func (env environment) leftToStd(cause string) (environment, error) {
	if policy := env.ambient.Policy; policy != settings.Prefer {
		return env, fmt.Errorf("%s leaves TLS to crypto/tls, so HYBRIDTLS_POLICY=%s cannot be enforced", cause, settings.PolicyNames[policy])
	}
	if env.ambient.Groups != nil || env.ambient.Schemes != nil || env.report != "" {
		env.warning = cause + " leaves TLS to crypto/tls, so HYBRIDTLS_GROUPS, HYBRIDTLS_SCHEMES and HYBRIDTLS_REPORT have no effect"
	}
	env.off = true
	return env, nil
}

// lookUp returns the items that a variable names, without repeats. It is nil if the variable is empty.
func lookUp[T any](getenv func(string) string, variable string, known []T, nameOf func(T) string) (items []T, err error) {
	value := strings.TrimSpace(getenv(variable))
	if value == "" {
		return nil, nil
	}
	var names []string
	for _, item := range known {
		names = append(names, nameOf(item))
	}
	taken := make([]bool, len(known))
	for word := range strings.SplitSeq(value, ",") {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(word)) })
		if i < 0 {
			return nil, fmt.Errorf("%s has the unknown value %q; the valid ones are %s", variable, word, strings.Join(names, ", "))
		}
		if !taken[i] {
			items, taken[i] = append(items, known[i]), true
		}
	}
	return items, nil
}

// disabledByGODEBUG returns the groups that an operator has turned off, as is done
// for a network that drops large hellos. The defaults of an old go line are not in
// the variable, and do not count: the program has been rebuilt to get these groups.
func disabledByGODEBUG(godebug string) (ids []tls.CurveID) {
	if !strings.Contains(godebug, "mlkem=0") {
		return nil
	}
	values := make(map[string]string)
	for setting := range strings.SplitSeq(godebug, ",") {
		name, value, _ := strings.Cut(setting, "=")
		values[name] = value
	}
	for _, group := range kex.All() {
		withNISTCurve := group.ID == tls.SecP256r1MLKEM768 || group.ID == tls.SecP384r1MLKEM1024
		if settings.PostQuantum(group) && values["tlsmlkem"] == "0" || withNISTCurve && values["tlssecpmlkem"] == "0" {
			ids = append(ids, group.ID)
		}
	}
	return ids
}
