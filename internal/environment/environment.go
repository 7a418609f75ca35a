// Package environment holds what the operator of a process has asked of all its
// connections, whatever options the program itself gives.
package environment

import (
	"crypto/fips140"
	"fmt"
	"os"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
)

// imposed are applied to every set of options, after the program's own. They are
// set before the program's own packages are initialised.
var imposed []func(*settings.Options)

// Impose adds to those, and may be called only during initialisation.
func Impose(option func(*settings.Options)) { imposed = append(imposed, option) }

var noOptions settings.Options

// Options applies the program's options in order, and then the environment's.
func Options[Option ~func(*settings.Options)](options []Option) *settings.Options {
	if len(options)+len(imposed) == 0 {
		return &noOptions
	}
	o := new(settings.Options)
	for _, apply := range options {
		if apply != nil {
			apply(o)
		}
	}
	for _, apply := range imposed {
		apply(o)
	}
	return o
}

// Load reads the variables and imposes them. It ends the program if they ask for something that cannot be done.
func Load() Variables {
	v, err := readVariables(os.Getenv, fips140.Enabled())
	if err != nil {
		fmt.Fprintln(os.Stderr, "hybridtls:", err)
		os.Exit(2)
	}
	if v.warning != "" {
		fmt.Fprintln(os.Stderr, "hybridtls:", v.warning)
	}
	if v.Off {
		return v
	}
	Impose(v.imposeOn)
	if v.report != "" {
		log := newLog(v.report, os.Stderr)
		Impose(func(o *settings.Options) { o.Log = log.add })
	}
	return v
}

func (v *Variables) imposeOn(o *settings.Options) {
	o.Policy, o.HelloSize = max(o.Policy, v.Policy), max(o.HelloSize, v.helloSize)
	if v.groups != nil {
		o.Groups, o.KeyShares = v.groups, nil
	}
	if v.schemes != nil {
		o.Schemes = v.schemes
	}
}
