package rules

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/internal/judge"
)

// rule returns what the judge needs of the entry at a position.
func (f *File) rule(i int, e *entry, filePolicy judge.Policy) (r judge.Rule, err error) {
	if r.Name = fmt.Sprint("rule ", i+1); e.Name != nil {
		r.Name = *e.Name
	}
	if r.Name == "" {
		return r, f.fault(i, "name", "the name is empty; write one, or remove the key")
	}
	if r.Policy, err = f.policy(i, e.Policy, filePolicy); err != nil {
		return r, err
	}
	if e.Role != nil {
		if r.Role = judge.Role(*e.Role); r.Role != judge.Client && r.Role != judge.Server {
			return r, f.fault(i, "role", `unknown role %q; our side is "client" or "server"`, r.Role)
		}
	}
	if r.Role == judge.Server && e.Hosts != nil {
		return r, f.fault(i, "hosts", "hosts cannot match on a server, whose peer chooses the name that it sends; use addresses or ports")
	}
	for _, text := range e.Hosts {
		host := judge.HostName(text)
		if _, err := netip.ParseAddr(host); err != nil && !isPattern(host) {
			return r, f.fault(i, "hosts", `%q is not a host; write a name in ASCII with no scheme or port, perhaps after "*." or "**."`, text)
		}
		r.Hosts = append(r.Hosts, host)
	}
	for _, text := range e.Addresses {
		prefix, err := parsePrefix(text)
		if err != nil {
			return r, f.fault(i, "addresses", "%w", err)
		}
		r.Addresses = append(r.Addresses, prefix)
	}
	for _, port := range e.Ports {
		if port < 1 || port > 65535 {
			return r, f.fault(i, "ports", "%d is not a port; write a number from 1 to 65535", port)
		}
		r.Ports = append(r.Ports, uint16(port))
	}
	if e.Until != nil {
		if r.End = e.Until.AsTime(time.UTC).AddDate(0, 0, 1); e.Until.Year < 1000 { // one such day would make End zero
			return r, f.fault(i, "until", "%v is not a day of our time; write the year in full", e.Until)
		}
	}
	return r, nil
}

func isPattern(host string) bool {
	labels := strings.Split(host, ".")
	if len(labels) > 1 && (labels[0] == "*" || labels[0] == "**") {
		labels = labels[1:]
	}
	return !slices.ContainsFunc(labels, func(label string) bool {
		return label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != ""
	})
}

func parsePrefix(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if ip, ipErr := netip.ParseAddr(text); ipErr == nil && ip.Zone() == "" {
		prefix, err = ip.Prefix(ip.BitLen())
	}
	switch {
	case err != nil:
		return prefix, fmt.Errorf("%q is not an address; write one such as 192.0.2.1 or a range such as 10.0.0.0/8, and put names in hosts", text)
	case prefix.Addr().Is4In6():
		return prefix, fmt.Errorf("%q is IPv4 in the form of IPv6; write it as IPv4, which matches both", text)
	case prefix != prefix.Masked():
		return prefix, fmt.Errorf("%q has bits beyond its length; write %s for the range, or %s for the one address", text, prefix.Masked(), prefix.Addr())
	}
	return prefix, nil
}

// checkExceptions keeps whoever answers a client's DNS queries from choosing a weaker rule.
func (f *File) checkExceptions() error {
	var named, anywhere demands // of the later rules that a client meets by its name, and at any address
	for i, r := range slices.Backward(f.Rules.List) {
		asks := f.demandsOf(i)
		if r.Role == judge.Server || onlyLoopback(r.Addresses) && len(r.Hosts) == 0 {
			continue
		}
		if len(r.Hosts) > 0 {
			named.add(asks)
			continue
		}
		if r.Policy < f.Rules.Policy {
			return f.fault(i, "policy", `this rule is weaker than the file's policy, and forged DNS could lead a client into it; give it hosts, or role = "server"`)
		}
		var stricter string
		if len(r.Addresses) > 0 {
			stricter = cmp.Or(named.beyond(asks), anywhere.beyond(asks))
		} else if anywhere.add(asks); len(r.Ports) > 0 && named.policy > r.Policy {
			stricter = named.byPolicy
		}
		if stricter != "" {
			return f.fault(i, "", `forged DNS could lead a client into this rule instead of the stricter %q; move it below that one, or give it hosts, or role = "server"`, stricter)
		}
	}
	return nil
}

// demands are the most that some rules ask, with the name of one that asks it.
type demands struct {
	policy            judge.Policy
	byPolicy, byCheck string
}

func (f *File) demandsOf(i int) demands {
	r := &f.Rules.List[i]
	d := demands{policy: r.Policy, byPolicy: r.Name}
	if f.Files[i].Checks() {
		d.byCheck = r.Name
	}
	return d
}

func (d *demands) add(more demands) {
	if d.byCheck = cmp.Or(more.byCheck, d.byCheck); more.policy >= d.policy {
		d.policy, d.byPolicy = more.policy, more.byPolicy
	}
}

// beyond returns the name of a rule that asks more than other does, or "".
func (d *demands) beyond(other demands) string {
	switch {
	case d.policy > other.policy:
		return d.byPolicy
	case other.byCheck == "":
		return d.byCheck
	}
	return ""
}

// unreachable returns a fault for the first rule that comes after ones which take all its connections,
// as when somebody expects the keys of two rules to add up.
func (f *File) unreachable() error {
	taken := make(map[judge.Role]string) // by a rule that has no other condition
	for i, r := range f.Rules.List {
		roles := []judge.Role{judge.Client, judge.Server}
		if side := sideOf(&r); side != "" {
			roles = []judge.Role{side}
		}
		open := slices.DeleteFunc(slices.Clone(roles), func(role judge.Role) bool { return taken[role] != "" })
		if len(open) == 0 {
			return f.fault(i, "", "the rule %q has no effect, because %q comes first and only one rule applies; move it up, or merge the two", r.Name, taken[roles[0]])
		}
		if len(r.Hosts)+len(r.Addresses)+len(r.Ports) == 0 && r.End.IsZero() {
			for _, role := range open {
				taken[role] = r.Name
			}
		}
	}
	return nil
}

// sideOf returns the one role in which a rule can match, or "".
func sideOf(r *judge.Rule) judge.Role {
	if len(r.Hosts) > 0 {
		return judge.Client
	}
	return r.Role
}

func onlyLoopback(prefixes []netip.Prefix) bool {
	return len(prefixes) > 0 && !slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return !p.Addr().IsLoopback() })
}
