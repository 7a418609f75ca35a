package judge

import (
	"net/netip"
	"slices"
	"strings"
	"time"
)

// A Role is our side of a connection. In a [Rule], the zero value stands for both.
type Role string

const (
	Client Role = "client"
	Server Role = "server"
)

// A Rule chooses the policy of the connections that meet all its conditions. An empty condition is met by all.
type Rule struct {
	Name   string
	Policy Policy

	Role      Role
	Hosts     []string       // as [HostName] returns them, perhaps after "*." or "**."
	Addresses []netip.Prefix // masked
	Ports     []uint16
	End       time.Time // from which it no longer matches
}

// A Place is what rules may ask about a connection. Nothing in it is chosen by the peer.
type Place struct {
	Role    Role
	Host    string     // the name that a client dials
	Address netip.Addr // the peer's; the zero value, as on a Unix socket, is in no range
	Port    uint16     // the server's

	HostUnknown, AddressUnknown bool // the second covers the port too
}

// HostName returns the form of a name in which it is compared.
func HostName(name string) string {
	if strings.Contains(name, ":") {
		if ip, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil {
			return ip.WithZone("").Unmap().String()
		}
	}
	lower := func(r rune) rune { // Unicode's rules would let the Kelvin sign pass for a k
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}
	return strings.Map(lower, strings.TrimSuffix(name, "."))
}

// match reports whether the rule may match, and whether it is certain to.
func (r *Rule) match(p *Place, now time.Time) (may, certain bool) {
	hasHost := func(pattern string) bool { return matchesHost(pattern, p.Host) }
	hasAddress := func(prefix netip.Prefix) bool { return prefix.Contains(p.Address) }
	byHost, bySocket := len(r.Hosts) > 0, len(r.Addresses)+len(r.Ports) > 0
	switch {
	case r.Role != "" && r.Role != p.Role,
		!r.End.IsZero() && !now.Before(r.End),
		byHost && p.Role != Client, // a server's peer chooses the name that it sends
		byHost && !p.HostUnknown && !slices.ContainsFunc(r.Hosts, hasHost),
		len(r.Addresses) > 0 && !p.AddressUnknown && !slices.ContainsFunc(r.Addresses, hasAddress),
		len(r.Ports) > 0 && !p.AddressUnknown && !slices.Contains(r.Ports, p.Port):
		return false, false
	}
	return true, !(byHost && p.HostUnknown || bySocket && p.AddressUnknown)
}

func matchesHost(pattern, host string) bool {
	domain := strings.TrimLeft(pattern, "*")
	stars := len(pattern) - len(domain)
	labels, ok := strings.CutSuffix(host, domain)
	switch {
	case !ok || stars == 0:
		return ok && labels == ""
	case labels == "":
		return false
	}
	return stars == 2 || !strings.Contains(labels, ".")
}

// Rules are an ordered list, and the policy of a connection that matches none.
// Each rule is filed under one of its conditions, so that a long list costs no more than a short one.
type Rules struct {
	List   []Rule
	Policy Policy

	byHost   map[string][]int // by the pattern without its stars
	byPrefix map[netip.Prefix][]int
	lengths  []int // of those prefixes
	byPort   map[uint16][]int
	rest     []int

	needSocket bool
}

// NewRules files the list, which must not change afterwards.
func NewRules(list []Rule, policy Policy) *Rules {
	r := &Rules{List: list, Policy: policy, byHost: map[string][]int{}, byPrefix: map[netip.Prefix][]int{}, byPort: map[uint16][]int{}}
	for i, rule := range list {
		r.needSocket = r.needSocket || len(rule.Addresses)+len(rule.Ports) > 0
		switch {
		case len(rule.Hosts) > 0:
			for _, host := range rule.Hosts {
				host = strings.TrimLeft(host, "*")
				r.byHost[host] = append(r.byHost[host], i)
			}
		case len(rule.Addresses) > 0:
			for _, prefix := range rule.Addresses {
				r.byPrefix[prefix] = append(r.byPrefix[prefix], i)
				if !slices.Contains(r.lengths, prefix.Bits()) {
					r.lengths = append(r.lengths, prefix.Bits())
				}
			}
		case len(rule.Ports) > 0:
			for _, port := range rule.Ports {
				r.byPort[port] = append(r.byPort[port], i)
			}
		default:
			r.rest = append(r.rest, i)
		}
	}
	return r
}

// NeedSocket reports whether any rule asks about an address or a port.
func (r *Rules) NeedSocket() bool { return r.needSocket }

// Least returns the weakest policy that any connection could get.
func (r *Rules) Least(now time.Time) Policy {
	least, taken := RequireCNSA2, make(map[Role]bool)
	for _, rule := range r.List {
		if !rule.End.IsZero() && !now.Before(rule.End) || taken[rule.Role] {
			continue
		}
		least = min(least, rule.Policy)
		taken[rule.Role] = rule.End.IsZero() && len(rule.Hosts)+len(rule.Addresses)+len(rule.Ports) == 0
		if taken[""] || taken[Client] && taken[Server] {
			return least
		}
	}
	return min(least, r.Policy)
}

// A Match is the outcome of the rules for one place.
type Match struct {
	// Rules has the position of the first rule that matches, if one does. If a
	// condition is unknown, it has all that might be the first, and is Uncertain.
	Rules     []int
	Uncertain bool
	Policy    Policy // the strictest of the outcomes
}

// Match applies the rules. The first that matches decides.
func (r *Rules) Match(p Place, now time.Time) (m Match) {
	p.Host, p.Address = HostName(p.Host), p.Address.WithZone("").Unmap()
	for _, i := range r.candidates(&p) {
		if may, certain := r.List[i].match(&p, now); may {
			m.Rules, m.Policy = append(m.Rules, i), max(m.Policy, r.List[i].Policy)
			if certain {
				return m
			}
			m.Uncertain = true
		}
	}
	m.Policy = max(m.Policy, r.Policy)
	return m
}

// candidates returns, in order, all the rules that may match and perhaps some more.
func (r *Rules) candidates(p *Place) (found []int) {
	if p.HostUnknown && p.Role == Client && len(r.byHost) > 0 || p.AddressUnknown && len(r.byPrefix)+len(r.byPort) > 0 {
		for i := range r.List {
			found = append(found, i)
		}
		return found
	}
	found = slices.Concat(r.rest, r.byPort[p.Port], r.byHost[p.Host])
	for i := range len(p.Host) {
		if p.Host[i] == '.' {
			found = append(found, r.byHost[p.Host[i:]]...)
		}
	}
	for _, bits := range r.lengths {
		if prefix, err := p.Address.Prefix(bits); err == nil {
			found = append(found, r.byPrefix[prefix]...)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
