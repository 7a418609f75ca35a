// Package inventory finds Go programs, in folders and among the running processes, and
// tells what each enforces. It only reads, and runs nothing that it finds.
package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/judge"
)

// A Program is one Go binary, one process that runs such a binary, or something that may be either and could not be read.
type Program struct {
	Path      string `json:"path"`
	PID       int    `json:"pid,omitempty"`
	GoVersion string `json:"go_version"`

	// Engine is the version of hybridtls that it links, if any. Only in a program
	// that is Rebuilt does that run every connection of crypto/tls's.
	Engine  string `json:"engine"`
	Rebuilt bool   `json:"rebuilt"`

	// MinimumPolicy is the floor of a rebuilt binary. Policy is the weakest that a process holds any peer to.
	MinimumPolicy string `json:"minimum_policy"`
	Policy        string `json:"policy,omitempty"`

	// HybridByDefault is set if it offers X25519MLKEM768 unless its own config says otherwise.
	HybridByDefault bool `json:"hybrid_by_default"`

	// OtherTLS lists its modules that are known to have a TLS of their own, which no policy of ours reaches.
	OtherTLS []string `json:"other_tls"`

	CannotTell string `json:"cannot_tell,omitempty"` // why not
	Required   string `json:"required,omitempty"`
	Met        *bool  `json:"met,omitempty"`
	NextStep   string `json:"next_step"`

	godebug     string // the settings in force, of which the last counts
	readsRules  bool   // its engine knows HYBRIDTLS_CONFIG
	switchedOff bool
}

func unreadable(path string, pid int, err error) Program {
	return Program{Path: path, PID: pid, OtherTLS: []string{}, CannotTell: err.Error()}
}

// enforced returns the policy that all its connections of crypto/tls's are held to.
func (p *Program) enforced() judge.Policy {
	if !p.Rebuilt {
		return judge.Prefer
	}
	return judge.Policy(max(0, slices.Index(judge.PolicyNames, cmp.Or(p.Policy, p.MinimumPolicy))))
}

// Judge fills in the next step. Unless required is [judge.Prefer], it also notes whether the program is known to enforce that.
func (p *Program) Judge(required judge.Policy) {
	if required > judge.Prefer {
		p.Required, p.Met = judge.PolicyNames[required], new(p.CannotTell == "" && len(p.OtherTLS) == 0 && p.enforced() >= required)
	}
	p.NextStep = p.nextStep(cmp.Or(required, min(p.enforced()+1, judge.RequireAll)))
}

func (p *Program) nextStep(goal judge.Policy) string {
	name := judge.PolicyNames[goal]
	switch {
	case p.CannotTell != "":
		return "cannot tell: " + p.CannotTell
	case !p.Rebuilt && p.Engine != "":
		return "rebuild it with hybridgo -all, since only the connections that its own code hands to hybridtls are covered"
	case !p.Rebuilt && !p.HybridByDefault:
		return "rebuild it with hybridgo -all, which also turns on the hybrid groups that its Go release, go line or GODEBUG leaves off"
	case !p.Rebuilt:
		return "rebuild it with hybridgo -all, so that a policy can be enforced"
	case p.switchedOff:
		return "turn the engine on, which HYBRIDTLS=off or FIPS 140 mode has turned off"
	case len(p.OtherTLS) > 0:
		return fmt.Sprintf("put the connections of %s through a tunnel, or build without it", strings.Join(p.OtherTLS, " and "))
	case p.enforced() >= goal:
		return "none"
	case p.PID != 0:
		return fmt.Sprintf("ask hybridtls summary about its log, and then raise its policy and every exception to %s", name)
	}
	return fmt.Sprintf("run it under %s, which --processes shows, or build that in with hybridgo -all -policy %[1]s", name)
}
