package probe

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/report"
)

func (p *prober) conclude(verdict Verdict, summary, nextStep string) {
	p.result.Verdict, p.result.Summary, p.result.NextStep = verdict, summary, nextStep
}

func (p *prober) find(finding string) {
	if !slices.Contains(p.result.Findings, finding) {
		p.result.Findings = append(p.result.Findings, finding)
	}
}

// unfinished gives the verdict on a probe that something has cut short.
func (p *prober) unfinished(cause error) {
	switch {
	case p.ctx.Err() != nil:
		p.conclude(Inconclusive, "The probe was stopped: "+p.ctx.Err().Error(), "Probe it again.")
	case isOurs(cause):
		p.conclude(Inconclusive, "The probe failed on our own side: "+cause.Error(),
			"Check this machine's network, resolver and limit on open files, and probe fewer hosts at once.")
	default:
		p.conclude(Inconclusive, "It is there, and did not answer often enough to be judged: "+cause.Error(),
			"Probe it again at a lower rate, or from an address that it does not limit.")
	}
}

// describe records the server's choice.
func (p *prober) describe(choice answer) {
	r := &p.result
	r.Version, r.Retried = tls.VersionName(choice.version), choice.retried
	switch {
	case choice.group != 0:
		r.Group = p.groupName(choice.group)
	case slices.Contains(suitesDHE, choice.suite):
		r.Group = "dhe"
	case slices.Contains(suitesRSA, choice.suite):
		r.Group = "rsa"
	}
	switch group := settings.FindGroup(p.offered, choice.group); {
	case choice.version < tls.VersionTLS13:
		r.WhyClassical = report.PeerTLS12
	case group == nil || !r.Hellos["large"]:
		r.WhyClassical = report.Undetermined
	case group.Class == hybrid.Broken:
		r.WhyClassical = report.BrokenGroup
	case group.Class == hybrid.Classical:
		r.WhyClassical = report.PeerChoseClassical
	}
	if choice.err != nil && (choice.version < tls.VersionTLS13 || !p.canName()) {
		p.find("Its handshake failed after it had made its choice: " + choice.err.Error())
	}
	p.describeChains(choice)
}

// judge gives the verdict on a server that has made a choice.
func (p *prober) judge(choice answer, fault string) {
	r := &p.result
	if broken := p.accepted(hybrid.Broken); len(broken) > 0 {
		p.find("It accepts " + strings.Join(broken, ", ") + ". SIKE is broken, and adds nothing to its curve.")
	}
	if r.Retried {
		p.find("It asks for a second hello, which costs one round trip.")
	}
	if p.obstacle != nil {
		p.find("The probe could not go on to its end, so some things are untested: " + p.obstacle.Error())
	}
	switch hybrids := p.accepted(hybrid.PostQuantum); {
	case fault != "":
		p.conclude(Intolerant, fault,
			"Find the firewall, proxy or load balancer that expects a hello to fit one packet, and update it. Post-quantum clients cannot connect until then.")
	case r.WhyClassical == "":
		p.conclude(PostQuantum, "It chooses "+r.Group+" when it is offered everything.", p.adviseOnAuthentication())
		p.findClassicalClients()
	case r.WhyClassical == report.PeerTLS12:
		p.conclude(Classical, "It stops at "+r.Version+", which has no post-quantum key exchange.", "Enable TLS 1.3 and X25519MLKEM768 on the server.")
	case choice.group == 0:
		p.conclude(Inconclusive, "It asks for a second hello, and names no group.", "Check it with hybridtls connect.")
	case len(hybrids) > 0:
		p.conclude(Classical, fmt.Sprintf("It accepts %s, and chooses %s when it has the choice.", strings.Join(hybrids, ", "), r.Group),
			"Put the post-quantum group first in the server's list.")
	case slices.Contains(r.Untested, "X25519MLKEM768"):
		p.conclude(Classical, "It chooses "+r.Group+" when it is offered everything.", "Enable X25519MLKEM768 on the server, and put it first.")
	default:
		p.conclude(Classical, "It accepts no post-quantum group, and chooses "+r.Group+".",
			"Enable X25519MLKEM768 on the server: OpenSSL has it from 3.5, and Go from 1.24.")
	}
}

const nothingToDo = "Nothing for the key exchange."

func (p *prober) adviseOnAuthentication() string {
	r := &p.result
	isPostQuantum := func(chain []Certificate) bool { return chain[0].PostQuantum }
	switch {
	case len(r.Chain) == 0 || !p.canName():
		return nothingToDo
	case r.PostQuantumAuthentication && r.Trusted:
		return nothingToDo
	case r.PostQuantumAuthentication:
		return nothingToDo + " Its post-quantum chain is not trusted: see the findings."
	case slices.ContainsFunc(r.OtherChains, isPostQuantum):
		return nothingToDo + " For post-quantum authentication too, make it prefer its post-quantum chain."
	}
	return nothingToDo + " For post-quantum authentication too, serve a Falcon or ML-DSA chain beside this one."
}

// findClassicalClients says who would still not get a post-quantum key exchange.
func (p *prober) findClassicalClients() {
	r := &p.result
	if ways := slices.Concat(r.Versions[1:], p.accepted(hybrid.Classical), p.accepted(hybrid.Broken)); len(ways) > 0 {
		p.find("It still accepts classical clients, with " + strings.Join(ways, ", ") + ".")
	}
	if len(p.met) == 0 {
		return
	}
	if group := settings.FindGroup(p.offered, p.met[0].group); group != nil && group.Class != hybrid.PostQuantum {
		p.find("A client with the default groups gets " + group.Name + ", which is classical.")
		r.NextStep = "Enable X25519MLKEM768 on the server too, and put it before the curves: it is the one that most clients have."
	}
}

// accepted returns the names of the accepted groups of one class.
func (p *prober) accepted(class hybrid.Class) (names []string) {
	for _, g := range ofClass(p.offered, class) {
		if p.groups[g.ID] {
			names = append(names, g.Name)
		}
	}
	return names
}
