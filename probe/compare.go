package probe

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/catalog"
)

type comparison struct {
	before, after Result
	changes       []Change
}

func (c *comparison) add(field, before, after string, weaker bool) {
	if before != after {
		c.changes = append(c.changes, Change{field, orNone(before), orNone(after), weaker})
	}
}

func (c *comparison) addLoss(field string, before, after bool) {
	c.add(field, strconv.FormatBool(before), strconv.FormatBool(after), before)
}

func orNone(text string) string {
	if text == "" {
		return "none"
	}
	return text
}

func (c *comparison) run() {
	before, after := c.before, c.after
	c.add("verdict", string(before.Verdict), string(after.Verdict),
		before.Version != "" && slices.Index(verdicts, after.Verdict) < slices.Index(verdicts, before.Verdict))
	if before.Version == "" || after.Version == "" {
		return
	}
	c.add("version", before.Version, after.Version, after.Version < before.Version)
	if !isFormat1(before) || before.Version == "TLS 1.3" { // before that it left the handshake to crypto/tls, which offers less
		c.add("group", before.Group, after.Group, catalog.Category(after.Group) < catalog.Category(before.Group) || after.Group == "rsa")
		c.add("signature", before.Signature, after.Signature, catalog.Category(after.Signature) < catalog.Category(before.Signature))
	}
	c.compareLists()
	if len(before.Chain) == 0 {
		return
	}
	c.add("chain", c.identify(before.Chain), c.identify(after.Chain), hasWeakerKey(before.Chain, after.Chain))
	c.addLoss("trusted", before.Trusted, after.Trusted)
	if isFormat1(before) { // format 1 has no more, but its chain tells this
		wasPostQuantum := catalog.Category(before.Signature) > 0 && !slices.ContainsFunc(before.Chain, func(c Certificate) bool { return !c.PostQuantum })
		c.addLoss("post_quantum_authentication", wasPostQuantum, wasPostQuantum && after.PostQuantumAuthentication)
		return
	}
	c.addLoss("post_quantum_authentication", before.PostQuantumAuthentication, after.PostQuantumAuthentication)
	if len(after.Chain) > 0 {
		c.addLoss("client_certificate_requested", before.ClientCertificateRequested, after.ClientCertificateRequested)
	}
	c.compareOtherChains()
}

// compareOtherChains looks at what the clients get that offer less, which may be most of them.
func (c *comparison) compareOtherChains() {
	before, after := c.before, c.after
	if slices.Equal(before.Untested, after.Untested) {
		c.add("other_chains", c.identify(before.OtherChains...), c.identify(after.OtherChains...), weakestLeaf(after) < weakestLeaf(before))
	}
	wasTrusted, wasNot := tally(before.OtherChainsTrusted)
	trusted, untrusted := tally(after.OtherChainsTrusted)
	if lost := trusted < wasTrusted && untrusted > wasNot; lost || trusted > wasTrusted && untrusted < wasNot {
		c.add("other_chains_trusted", fmt.Sprint(wasTrusted, " of ", wasTrusted+wasNot), fmt.Sprint(trusted, " of ", trusted+untrusted), lost)
	}
}

func tally(flags []bool) (set, unset int) {
	for _, flag := range flags {
		if flag {
			set++
		}
	}
	return set, len(flags) - set
}

func (c *comparison) compareLists() {
	isClassical := func(name string) bool { return catalog.Category(name) == 0 }
	isPostQuantum := func(name string) bool { return !isClassical(name) }
	isBroken := func(name string) bool {
		return slices.ContainsFunc(catalog.Groups(), func(g hybrid.Group) bool { return g.Name == name && g.Class == hybrid.Broken })
	}
	// A list is weaker if it lets classical clients in for the first time, or post-quantum ones no longer.
	opens := func(before, after []string) bool {
		return len(before) > 0 && !slices.ContainsFunc(before, isClassical) && slices.ContainsFunc(after, isClassical) ||
			slices.ContainsFunc(before, isPostQuantum) && !slices.ContainsFunc(after, isPostQuantum)
	}
	c.addList("groups", c.before.Groups, c.after.Groups, func(before, after, added []string) bool {
		const common = "X25519MLKEM768"
		return opens(before, after) || slices.ContainsFunc(added, isBroken) || slices.Contains(before, common) && !slices.Contains(after, common)
	})
	c.addList("signatures", c.before.Signatures, c.after.Signatures, func(before, after, _ []string) bool { return opens(before, after) })
	if c.before.Versions != nil {
		c.addList("versions", c.before.Versions, c.after.Versions, func(before, _, added []string) bool {
			return slices.ContainsFunc(added, func(version string) bool { return version < c.before.Version })
		})
	}
}

// addList compares the names that both runs have tested.
func (c *comparison) addList(field string, before, after []string, weaker func(before, after, added []string) bool) {
	untested := func(name string) bool {
		neverAsked := isFormat1(c.before) && slices.ContainsFunc(otherGroups, func(g hybrid.Group) bool { return g.Name == name })
		return neverAsked || slices.Contains(c.before.Untested, name) || slices.Contains(c.after.Untested, name)
	}
	before, after = slices.DeleteFunc(slices.Clone(before), untested), slices.DeleteFunc(slices.Clone(after), untested)
	added := slices.DeleteFunc(slices.Clone(after), func(name string) bool { return slices.Contains(before, name) })
	if len(added) > 0 || len(before) != len(after) {
		c.add(field, strings.Join(before, ", "), strings.Join(after, ", "), weaker(before, after, added))
	}
}

// identify describes chains by fingerprints if the baseline has those.
func (c *comparison) identify(chains ...[]Certificate) string {
	var all []string
	for _, chain := range chains {
		var links []string
		for _, cert := range chain {
			mark := fmt.Sprintf("SHA-256 %.16s", cert.SHA256)
			if isFormat1(c.before) {
				mark = fmt.Sprintf("%d bytes, until %s", cert.Bytes, cert.NotAfter.UTC().Format(time.DateTime))
			}
			links = append(links, fmt.Sprintf("%s (%s, %s)", cert.Subject, cert.Key, mark))
		}
		all = append(all, strings.Join(links, " under "))
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

// hasWeakerKey reports whether the leaf's key is a weaker classical one,
// or any key is of a lower post-quantum category than the one in its place was.
func hasWeakerKey(before, after []Certificate) bool {
	for i := range min(len(before), len(after)) {
		if catalog.Category(after[i].Key) < catalog.Category(before[i].Key) || catalog.Category(after[i].Signature) < catalog.Category(before[i].Signature) {
			return true
		}
	}
	if len(after) == 0 {
		return false
	}
	was, is := strength(before[0]), strength(after[0])
	return is > 0 && (is < was || before[0].Key == after[0].Key && after[0].KeyBits < before[0].KeyBits)
}

// strength returns the bits of security of a classical key (NIST SP 800-57 Part 1,
// Table 2). It returns 0 for any other key, and for one whose size was not recorded.
func strength(c Certificate) int {
	switch {
	case c.Key == "ed25519":
		return 128
	case c.Key == "ed448":
		return 224
	case c.Key != "RSA" || c.KeyBits == 0:
		return c.KeyBits / 2
	case c.KeyBits < 2048:
		return 80
	case c.KeyBits < 3072:
		return 112
	case c.KeyBits < 7680:
		return 128
	}
	return 192
}

// weakestLeaf returns the lowest strength among the classical keys that a server can use.
func weakestLeaf(r Result) int {
	weakest := math.MaxInt
	for _, chain := range append([][]Certificate{r.Chain}, r.OtherChains...) {
		if len(chain) > 0 && strength(chain[0]) > 0 {
			weakest = min(weakest, strength(chain[0]))
		}
	}
	return weakest
}
