package rebuilt

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/sig"
)

// An environment is what the variables of a process ask for.
type environment struct {
	ambient  settings.Environment
	report   string // a file, or "stderr"
	announce bool
	off      bool // crypto/tls is left as it is
	warning  string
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
	announces, err := lookUp(getenv, "HYBRIDTLS_ANNOUNCE_CA", []string{"on", "off"}, same)
	if err != nil {
		return env, err
	}
	if max(len(switches), len(policies), len(announces)) > 1 {
		return env, errors.New("HYBRIDTLS, HYBRIDTLS_POLICY and HYBRIDTLS_ANNOUNCE_CA take one value each")
	}
	env.announce = slices.Contains(announces, "on")
	a := &env.ambient
	if size := strings.TrimSpace(getenv("HYBRIDTLS_HELLO_SIZE")); size != "" {
		if a.HelloSize, err = strconv.Atoi(size); err != nil || settings.CheckHelloSize(a.HelloSize) != nil {
			return env, fmt.Errorf("HYBRIDTLS_HELLO_SIZE is %q; the valid values are numbers from 0 to %d", size, settings.MaxQUICHello)
		}
	}
	if len(policies) > 0 {
		a.Policy = settings.Policy(slices.Index(settings.PolicyNames, policies[0]))
	}
	if a.Groups, err = lookUp(getenv, "HYBRIDTLS_GROUPS", kex.All(), func(g hybrid.Group) string { return g.Name }); err != nil {
		return env, err
	}
	if a.Schemes, err = lookUp(getenv, "HYBRIDTLS_SCHEMES", certpath.Builtin().Schemes(), sig.Scheme.Name); err != nil {
		return env, err
	}
	env.report = getenv("HYBRIDTLS_REPORT")

	switch {
	case a.Groups != nil && !slices.ContainsFunc(a.Groups, a.Policy.AllowsGroup):
		return env, fmt.Errorf("HYBRIDTLS_POLICY is %s, and HYBRIDTLS_GROUPS has no post-quantum group that it allows", policies[0])
	case a.Schemes != nil && !slices.ContainsFunc(a.Schemes, a.Policy.AllowsScheme):
		return env, fmt.Errorf("HYBRIDTLS_POLICY is %s, and HYBRIDTLS_SCHEMES has no post-quantum scheme that it allows", policies[0])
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
	if env.ambient.Groups != nil || env.ambient.Schemes != nil || env.ambient.HelloSize > 0 || env.announce || env.report != "" {
		env.warning = cause + " leaves TLS to crypto/tls, so the other HYBRIDTLS variables have no effect"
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
