package probe

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
)

// alerted reports whether a TLS server turned the hello down in so many words.
func alerted(a answer) bool {
	if fault, ok := errors.AsType[*quic.TransportError](a.err); ok {
		return fault.Remote && fault.ErrorCode.IsCryptoError()
	}
	fault, ok := errors.AsType[*net.OpError](a.err)
	return ok && fault.Op == "remote error"
}

// spoke reports whether something took the connection and reacted to the hello.
func spoke(a answer) bool { return a.report.BytesReceived > 0 || errors.Is(a.err, io.EOF) }

func (p *prober) conclude(verdict Verdict, summary, nextStep string) {
	p.result.Verdict, p.result.Summary, p.result.NextStep = verdict, summary, nextStep
}

func (p *prober) find(finding string) { p.result.Findings = append(p.result.Findings, finding) }

func (p *prober) unreachable(err error) {
	step := "Check the address, the port and any firewall, and that the service speaks TLS."
	if p.QUIC {
		step = "Check the address, that the service speaks QUIC, and that no firewall drops UDP."
	}
	p.conclude(Unreachable, "No handshake was possible: "+err.Error(), step)
}

func (p *prober) refused(err error) {
	p.conclude(Unreachable, "The server speaks TLS, and turned down every hello: "+err.Error(),
		"Try the server name or the application protocol that it expects.")
}

func (p *prober) intolerant(summary string) {
	p.conclude(Intolerant, summary,
		"Find the firewall, proxy or load balancer that expects a hello to fit one packet, and update it. Post-quantum clients cannot connect until then.")
}

// judge gives the verdict on a server that has completed a handshake.
func (p *prober) judge(a answer) {
	p.describe(a)
	r := &p.result
	hybrids := p.accepted(hybrid.PostQuantum)
	if broken := p.accepted(hybrid.Broken); len(broken) > 0 {
		p.find("It accepts " + strings.Join(broken, ", ") + ". SIKE is broken, and adds nothing to its curve.")
	}
	if r.Retried {
		p.find("It asks for a second hello, which costs one round trip.")
	}
	switch {
	case r.Group != "" && r.WhyClassical == "":
		step := "Nothing for the key exchange."
		if p.canName() && !pki.With(p.Schemes...).PostQuantumChain(a.chain) {
			step += " For post-quantum authentication too, serve a Falcon or ML-DSA chain beside this one."
		}
		p.conclude(PostQuantum, "It chooses "+r.Group+" when it is offered everything.", step)
	case r.WhyClassical == report.PeerTLS12:
		p.conclude(Classical, "It stops at "+r.Version+", which has no post-quantum key exchange.", "Enable TLS 1.3 and X25519MLKEM768 on the server.")
	case len(hybrids) > 0:
		p.conclude(Classical, fmt.Sprintf("It accepts %s, and chooses %s when it has the choice.", strings.Join(hybrids, ", "), r.Group),
			"Put the post-quantum group first in the server's list.")
	default:
		p.conclude(Classical, "It accepts no post-quantum group, and chooses "+r.Group+".",
			"Enable X25519MLKEM768 on the server: OpenSSL has it from 3.5, and Go from 1.24.")
	}
}

// describe records what one handshake showed.
func (p *prober) describe(a answer) {
	r, set := &p.result, pki.With(p.Schemes...)
	r.Version, r.Group, r.Signature, r.Retried, r.WhyClassical = a.report.Version, a.report.Group, a.report.Signature, a.report.Retried, a.report.WhyClassical
	for _, cert := range a.chain {
		r.Chain = append(r.Chain, p.describeCertificate(set, cert))
		r.ChainBytes += len(cert.Raw)
	}
	_, err := set.Verify(a.chain[0], pki.VerifyOptions{Roots: p.Roots, CRLs: p.CRLs, Intermediates: a.chain[1:], DNSName: p.ServerName})
	r.Trusted = err == nil
	if err != nil {
		p.find("Its certificate is not trusted: " + err.Error())
	}
}

func (p *prober) describeCertificate(set *pki.Set, cert *x509.Certificate) Certificate {
	c := Certificate{
		Subject: cert.Subject.String(), Key: cert.PublicKeyAlgorithm.String(), Signature: cert.SignatureAlgorithm.String(),
		Bytes: len(cert.Raw), NotAfter: cert.NotAfter, PostQuantum: set.PostQuantumChain([]*x509.Certificate{cert}),
	}
	if code, _ := set.SignedWith(cert); code != 0 {
		c.Signature = (&settings.Options{Schemes: p.Schemes}).SchemeName(code)
	}
	if scheme := set.SchemeOf(cert.PublicKey); scheme != nil && cert.PublicKeyAlgorithm != x509.RSA { // whose keys serve several schemes
		c.Key = scheme.Name()
	}
	return c
}
