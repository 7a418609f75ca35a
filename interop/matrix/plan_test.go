package matrix

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/interop/matrix/internal/trial"
)

// A plan is a hierarchy, what is sent and trusted of it, and its faults. It has no keys or encodings.
type plan struct {
	trial.Options
	cas     []*subject
	certs   []*certificate // the leaf is first
	noLists bool
	laxPins bool // the laxer roots have the leaf itself
}

type algorithm int

const (
	classical algorithm = iota
	mlDSA
	falconDSA
)

// A subject is a name and a key.
type subject struct {
	name      string
	algorithm algorithm
	list      fault        // staleList, missingList or none
	signer    *certificate // of another key that signs its lists
}

type certificate struct {
	subject, issuer *subject
	sent, trusted   bool
	faults          []fault
}

func (c *certificate) has(f fault) bool { return slices.Contains(c.faults, f) }
func (c *certificate) selfSigned() bool { return c.subject == c.issuer }

// A fault is something that may get a peer refused.
type fault string

const (
	revoked        fault = "revoked"
	expired        fault = "expired"
	distrusted     fault = "rejected for this purpose"
	trustedOnlyFor fault = "trusted only for the other purpose"
	distrustedFor  fault = "rejected for the other purpose"
	wrongUsage     fault = "made for the other purpose"
	wrongHost      fault = "for another host"
	excludesHost   fault = "excludes the host"
	narrowMail     fault = "permits a mail host without its subdomains"
	narrowURI      fault = "permits a URI's host without its subdomains"
	fitting        fault = "has constraints that fit"
	noSubCAs       fault = "allows no CA below it"
	withheld       fault = "withheld"
	untrusted      fault = "not among the roots"
	staleList      fault = "stale list"
	missingList    fault = "missing list"
)

// menu has the first fault of each seed in turn, so that a few dozen seeds have them all. Its length is odd.
var menu = []fault{
	"", revoked, distrusted, missingList, narrowMail, "", expired, revoked, staleList, wrongUsage, withheld, "",
	excludesHost, revoked, trustedOnlyFor, noSubCAs, wrongHost, distrustedFor, untrusted, narrowURI, fitting, missingList, distrusted,
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, from []T) T { return from[d.IntN(len(from))] }

func newPlan(seed int) *plan {
	d, first := dice{rand.New(rand.NewPCG(uint64(seed), 0))}, menu[seed%len(menu)]
	p := &plan{
		Options: trial.Options{IsClient: seed%2 == 0, PartialLists: d.oneIn(3), NamePurpose: d.oneIn(2), RulesVerify: d.oneIn(2)},
		laxPins: d.oneIn(3),
	}
	p.noLists = d.oneIn(3) && !slices.Contains([]fault{revoked, staleList, missingList}, first)
	algorithms := pick(d, [][]algorithm{{classical}, {classical}, {classical}, {mlDSA}, {falconDSA}, {classical, mlDSA, falconDSA}})
	newCA := func(name string) *subject {
		p.cas = append(p.cas, &subject{name: name, algorithm: pick(d, algorithms)})
		return p.cas[len(p.cas)-1]
	}
	add := func(c certificate) *certificate {
		p.certs = append(p.certs, &c)
		return &c
	}

	leaf := add(certificate{subject: &subject{name: "leaf", algorithm: pick(d, algorithms)}, sent: true, trusted: d.oneIn(16)})
	line := []*subject{newCA("root")}
	depth := d.IntN(4)
	for i := range depth {
		line = append(line, newCA(fmt.Sprint("CA ", i+1)))
	}
	leaf.issuer = line[depth]
	for i := depth; i > 0; i-- {
		beside := d.oneIn(4)
		add(certificate{subject: line[i], issuer: line[i-1], trusted: beside, sent: !beside || d.oneIn(2)})
	}
	add(certificate{subject: line[0], issuer: line[0], trusted: true, sent: d.oneIn(5)})
	if d.oneIn(3) {
		other := newCA("other root")
		add(certificate{subject: pick(d, line), issuer: other, sent: !d.oneIn(6), trusted: d.oneIn(8)})
		add(certificate{subject: other, issuer: other, trusted: !d.oneIn(6)})
	}
	if d.oneIn(25) {
		leaf.issuer, leaf.trusted, p.certs = leaf.subject, true, p.certs[:1]
	}

	p.spoil(d, first)
	for d.oneIn(3) {
		p.spoil(d, pick(d, menu))
	}

	if i := d.IntN(len(line)); d.oneIn(4) && line[i].list == "" && !leaf.selfSigned() {
		key := &subject{name: line[i].name, algorithm: pick(d, algorithms)}
		line[i].signer = add(certificate{subject: key, issuer: line[max(0, i-1)], trusted: d.oneIn(2), sent: d.oneIn(2)})
		if i > 0 && d.oneIn(5) {
			line[i].signer.faults = []fault{revoked}
		}
	}
	p.ClonePool = d.oneIn(3) && !slices.ContainsFunc(p.certs, p.signsLists) // whose certificate a clone would hide
	p.noLists = p.noLists || !slices.ContainsFunc(p.cas, func(ca *subject) bool { return ca.list != missingList })
	return p
}

// spoil gives the fault to a certificate or a list that can have it, if there is one.
func (p *plan) spoil(d dice, f fault) {
	fit := slices.DeleteFunc(slices.Clone(p.certs), func(c *certificate) bool {
		switch isLeaf := c == p.certs[0]; f {
		case revoked, staleList, missingList:
			return c.selfSigned()
		case wrongHost:
			return !isLeaf
		case excludesHost, narrowMail, narrowURI, fitting, noSubCAs:
			return isLeaf
		case withheld:
			return isLeaf || c.selfSigned()
		case untrusted:
			return !c.trusted || c.has(distrusted) || c.has(trustedOnlyFor) || c.has(distrustedFor)
		}
		return f == ""
	})
	if len(fit) == 0 {
		return
	}
	switch c := pick(d, fit); f {
	case staleList, missingList:
		c.issuer.list = f
	case withheld:
		c.sent = false
	case untrusted:
		c.trusted = false
	case distrusted, trustedOnlyFor, distrustedFor:
		c.trusted, c.faults = true, append(c.faults, f)
	default:
		c.faults = append(c.faults, f)
	}
}

func (p *plan) has(faults ...fault) bool {
	return slices.ContainsFunc(p.certs, func(c *certificate) bool {
		return slices.ContainsFunc(faults, c.has) || slices.Contains(faults, c.issuer.list)
	})
}

// needs returns the least common of the plan's algorithms.
func (p *plan) needs() (a algorithm) {
	for _, c := range p.certs {
		a = max(a, c.subject.algorithm, c.issuer.algorithm)
	}
	for _, ca := range p.cas {
		a = max(a, ca.algorithm)
	}
	return a
}

func (p *plan) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%+v, no lists: %t, laxer roots pin the leaf: %t\n", p.Options, p.noLists, p.laxPins)
	for _, c := range p.certs {
		fmt.Fprintf(&b, "%s (%v) by %s: sent %t, among the roots %t, list signer %t, %q; its issuer has %q\n", c.subject.name,
			schemes[c.subject.algorithm].Name(), c.issuer.name, c.sent, c.trusted, p.signsLists(c), c.faults, c.issuer.list)
	}
	return b.String()
}

func (p *plan) signsLists(c *certificate) bool {
	return slices.ContainsFunc(p.cas, func(ca *subject) bool { return ca.signer == c })
}
