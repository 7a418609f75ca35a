package environment

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/sig"
)

// floor names the policy that hybridgo -policy has built in. The linker sets it.
var floor string

// Variables are what those of a process ask for.
type Variables struct {
	Policy judge.Policy // the least

	groups    []hybrid.Group // if set, these replace the program's lists
	schemes   []sig.Scheme
	helloSize int    // the least
	report    string // a file, or "stderr"
	config    string
	announce  bool
	offBy     string // why crypto/tls is left as it is, if it is
	warning   string
}

// Off reports whether crypto/tls is to be left as it is.
func (env Variables) Off() bool { return env.offBy != "" }

// Any reports whether a variable asks for anything.
func (env Variables) Any() bool {
	return env.Policy != judge.Prefer || env.groups != nil || env.schemes != nil || env.helloSize > 0 || env.announce || env.report != "" || env.config != ""
}

func readVariables(environ []string, fips bool) (env Variables, err error) {
	values, err := ours(environ)
	if err != nil || values == nil && floor == "" && !fips {
		return env, err
	}
	getenv := func(name string) string { return values[name] }
	same := func(name string) string { return name }
	switches, err := lookUp(getenv, "HYBRIDTLS", []string{"on", "off"}, same)
	if err != nil {
		return env, err
	}
	policies, err := lookUp(getenv, "HYBRIDTLS_POLICY", judge.PolicyNames, same)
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
	if size := strings.TrimSpace(getenv("HYBRIDTLS_HELLO_SIZE")); size != "" {
		if env.helloSize, err = strconv.Atoi(size); err != nil || settings.CheckHelloSize(env.helloSize) != nil {
			return env, fmt.Errorf("HYBRIDTLS_HELLO_SIZE is %q; the valid values are numbers from 0 to %d", size, settings.MaxQUICHello)
		}
	}
	if len(policies) > 0 {
		env.Policy = judge.Policy(slices.Index(judge.PolicyNames, policies[0]))
	}
	if i := slices.Index(judge.PolicyNames, floor); i > int(env.Policy) {
		env.Policy, policies = judge.Policy(i), []string{floor}
	}
	if env.groups, err = lookUp(getenv, "HYBRIDTLS_GROUPS", kex.All(), func(g hybrid.Group) string { return g.Name }); err != nil {
		return env, err
	}
	if env.schemes, err = lookUp(getenv, "HYBRIDTLS_SCHEMES", certpath.Builtin().Schemes(), sig.Scheme.Name); err != nil {
		return env, err
	}
	env.report, env.config = getenv("HYBRIDTLS_REPORT"), getenv("HYBRIDTLS_CONFIG")

	switch {
	case env.groups != nil && !slices.ContainsFunc(env.groups, env.Policy.AllowsGroup):
		return env, fmt.Errorf("the policy is %s, and HYBRIDTLS_GROUPS has no post-quantum group that it allows", policies[0])
	case env.schemes != nil && !slices.ContainsFunc(env.schemes, env.Policy.AllowsScheme):
		return env, fmt.Errorf("the policy is %s, and HYBRIDTLS_SCHEMES has no post-quantum scheme that it allows", policies[0])
	case slices.Contains(switches, "off"):
		return env.leftToStd("HYBRIDTLS=off")
	case fips:
		return env.leftToStd("FIPS 140 mode")
	}
	return env, nil
}

// leftToStd returns the environment of a program that runs on plain crypto/tls.
func (env Variables) leftToStd(cause string) (Variables, error) {
	if policy := env.Policy; policy != judge.Prefer {
		return env, fmt.Errorf("%s leaves TLS to crypto/tls, so the policy %s cannot be enforced", cause, judge.PolicyNames[policy])
	}
	if env.Any() {
		env.warning = cause + " leaves TLS to crypto/tls, so the other HYBRIDTLS variables have no effect"
	}
	env.offBy = cause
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
