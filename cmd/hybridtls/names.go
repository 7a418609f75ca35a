package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// lookupName returns the choice with the given name, in any letter case. For an
// unknown name it returns a usage error that offers the nearest valid ones.
// kind says what is named, such as "group".
func lookupName[T any](kind, name string, choices []T, nameOf func(T) string) (T, error) {
	var valid []string
	for _, choice := range choices {
		if strings.EqualFold(nameOf(choice), strings.TrimSpace(name)) {
			return choice, nil
		}
		valid = append(valid, nameOf(choice))
	}
	return *new(T), unknownName(kind, name, valid)
}

func unknownName(kind, name string, valid []string) error {
	const few = 6
	if len(valid) <= few {
		return usageErrorf("unknown %s %q: want %s", kind, name, orList(nearest(name, valid, few)))
	}
	return usageErrorf("unknown %s %q: did you mean %s?", kind, name, orList(nearest(name, valid, 3)))
}

func orList(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " or " + names[last]
	}
	return strings.Join(names, "")
}

// nearest returns the n valid names most like name, the best first. Case and
// punctuation do not count, and names that contain name come before the rest.
func nearest(name string, valid []string, n int) []string {
	const longest = 100 // bounds the work; no valid name is nearly as long
	typed := skeleton(name[:min(len(name), longest)])
	score := func(candidate string) int {
		candidate = skeleton(candidate)
		if strings.Contains(candidate, typed) {
			return len(candidate) - longest
		}
		return levenshtein.ComputeDistance(typed, candidate)
	}
	sorted := slices.SortedStableFunc(slices.Values(valid), func(a, b string) int { return cmp.Compare(score(a), score(b)) })
	return sorted[:min(n, len(sorted))]
}

var punctuation = strings.NewReplacer("_", "", "-", "", "+", "", " ", "")

func skeleton(name string) string { return punctuation.Replace(strings.ToLower(name)) }
