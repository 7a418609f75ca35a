package rules

import (
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/judge"
)

// weakenings returns each way in which f may let in a peer that old refused, or leave less proof of it.
func (f *File) weakenings(old *File) (found []string) {
	note := func(when bool, format string, args ...any) {
		if when {
			found = append(found, fmt.Sprintf(format, args...))
		}
	}
	names := judge.PolicyNames
	note(f.Rules.Policy < old.Rules.Policy, "the policy has gone from %s to %s", names[old.Rules.Policy], names[f.Rules.Policy])
	note(f.Report == "" && old.Report != "", "the report log has been turned off")

	strictest, anyChecks := old.Rules.Policy, false
	before := make(map[string]int)
	for i, r := range old.Rules.List {
		strictest, anyChecks, before[r.Name] = max(strictest, r.Policy), anyChecks || old.Files[i].Checks(), i
	}
	weakest := f.Rules.Policy
	latest := -1 // the furthest of the old rules that have been met so far
	for i, r := range f.Rules.List {
		weakest = min(weakest, r.Policy)
		j, existed := before[r.Name]
		lax := r.Policy < strictest || anyChecks && !f.Files[i].Checks()
		if !existed || !sameConditions(&r, &old.Rules.List[j]) {
			note(lax, "the rule %q takes new connections, under %s", r.Name, names[r.Policy])
			continue
		}
		delete(before, r.Name)
		was, had, has := &old.Rules.List[j], &old.Files[j], &f.Files[i]
		longer := !was.End.IsZero() && (r.End.IsZero() || r.End.After(was.End))
		note(r.Policy < was.Policy, "the rule %q has gone from %s to %s", r.Name, names[was.Policy], names[r.Policy])
		note(longer && lax, "the rule %q lasts longer", r.Name)
		note(!longer && !r.End.Equal(was.End) && r.Policy > f.Rules.Policy, "the rule %q ends sooner", r.Name)
		note(had.Roots != nil && (has.Roots == nil || !includes(had.Roots, has.Roots)), "the rule %q has other roots, or none", r.Name)
		note(!includes(has.CRLs, had.CRLs) || has.PartialCRLs && !had.PartialCRLs, "the rule %q checks less of revocation", r.Name)
		note(j < latest, "the rule %q now comes after one that it came before", r.Name)
		latest = max(latest, j)
	}
	for j, r := range old.Rules.List {
		_, gone := before[r.Name]
		note(gone && (r.Policy > weakest || old.Files[j].Checks()), "the rule %q no longer takes the connections that it did", r.Name)
	}
	return found
}

func sameConditions(a, b *judge.Rule) bool {
	return a.Role == b.Role && slices.Equal(a.Hosts, b.Hosts) && slices.Equal(a.Addresses, b.Addresses) && slices.Equal(a.Ports, b.Ports)
}

func includes(list, part []string) bool {
	return !slices.ContainsFunc(part, func(name string) bool { return !slices.Contains(list, name) })
}
