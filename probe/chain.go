package probe

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

// A shownChain is one that the server has presented, with the first answer that had it.
type shownChain struct {
	answer
	proved bool

	// The rest is filled in at the end.
	key      string
	fault    error // why it is not trusted
	strength judge.Strength
}

func (p *prober) set() *certpath.Set { return certpath.With(p.Schemes...) }

// note keeps what an answer shows of the server's certificates.
func (p *prober) note(a answer) {
	p.result.ClientCertificateRequested = p.result.ClientCertificateRequested || a.asksForCertificate
	if len(a.chain) == 0 {
		return
	}
	c := p.chainOf(a)
	if c == nil {
		c = &shownChain{answer: a}
		p.shown = append(p.shown, c)
	}
	if err := p.checkProof(a); err == nil {
		c.proved = true
	} else if err != errUnproved {
		c.fault = err
	}
}

func (p *prober) chainOf(a answer) *shownChain {
	for _, c := range p.shown {
		if slices.EqualFunc(a.chain, c.chain, slices.Equal) {
			return c
		}
	}
	return nil
}

// describeChains has each chain that the server has shown judged, and records it.
func (p *prober) describeChains(choice answer) {
	r, set := &p.result, p.set()
	trust := &judge.Trust{Set: set, VerifyOptions: certpath.VerifyOptions{Roots: p.Roots, CRLs: p.CRLs, PartialCRLs: p.PartialCRLs, DNSName: p.ServerName}}
	for i, c := range p.shown {
		chain, certs, err := p.describeChain(set, c.chain)
		if c.key, c.strength = chain[0].Key, judge.Classical; err == nil {
			verdict := judge.Judge(&judge.Facts{IsClient: true, Certificates: certs}, judge.Prefer, trust)
			if err, c.strength = verdict.Err, verdict.Peer; err != nil {
				c.strength = judge.RateChain(set, certs)
			}
		}
		if c.fault = cmp.Or(c.fault, err); !c.proved {
			c.fault = cmp.Or(c.fault, errUnproved)
		}
		if i > 0 || c.version != choice.version { // not what a client gets that offers everything
			r.OtherChains = append(r.OtherChains, chain)
			r.OtherChainsTrusted = append(r.OtherChainsTrusted, c.fault == nil)
			if c.fault != nil {
				p.find(fmt.Sprintf("Its other certificate, with the %s key, is not trusted: %v", c.key, c.fault))
			}
			continue
		}
		r.Chain, r.Trusted = chain, c.fault == nil
		for _, cert := range chain {
			r.ChainBytes += cert.Bytes
		}
		if c.fault != nil {
			p.find("Its certificate is not trusted: " + c.fault.Error())
		}
		if c.scheme != 0 {
			r.Signature = p.names().SchemeName(c.scheme)
		}
		r.PostQuantumAuthentication = c.version == tls.VersionTLS13 && c.proved && c.strength >= judge.PostQuantum
	}
	for _, a := range p.mixed {
		if c := p.chainOf(a); c != nil {
			r.Trusted, r.PostQuantumAuthentication = r.Trusted && c.fault == nil, r.PostQuantumAuthentication && c.strength >= judge.PostQuantum
		}
	}
	if len(r.Chain) == 0 {
		r.Untested = append(r.Untested, "chain")
	}
}

// rateOwn rates the chain of the options' certificate.
func (p *prober) rateOwn() judge.Strength {
	_, certs, _ := p.describeChain(p.set(), p.Certificate.Certificate)
	return judge.RateChain(p.set(), certs)
}

// describeChain describes every certificate, though of one that cannot be parsed
// it gives only the size and the fingerprint. It then returns no parsed chain.
func (p *prober) describeChain(set *certpath.Set, ders [][]byte) (chain []Certificate, certs []*x509.Certificate, err error) {
	for _, der := range ders {
		c := Certificate{Key: "unknown", Signature: "unknown", Bytes: len(der), SHA256: fmt.Sprintf("%x", sha256.Sum256(der)), Names: []string{}}
		if cert, parseErr := set.ParseCertificate(der); parseErr != nil {
			err = parseErr
		} else {
			p.fill(&c, set, cert)
			certs = append(certs, cert)
		}
		chain = append(chain, c)
	}
	if err != nil {
		return chain, nil, err
	}
	return chain, certs, nil
}

// longestName bounds what one name in a stranger's certificate adds to a result.
const longestName = 2048

func (p *prober) fill(c *Certificate, set *certpath.Set, cert *x509.Certificate) {
	c.Subject, c.Issuer = safetext.Cut(cert.Subject.String(), longestName), safetext.Cut(cert.Issuer.String(), longestName)
	c.Serial, c.NotBefore, c.NotAfter = fmt.Sprintf("%X", cert.SerialNumber), cert.NotBefore, cert.NotAfter
	if len(c.Serial)%2 == 1 {
		c.Serial = "0" + c.Serial
	}
	c.PostQuantum = set.PostQuantumChain([]*x509.Certificate{cert})
	c.Names = append(c.Names, slices.Concat(texts(cert.DNSNames), texts(cert.IPAddresses), texts(cert.EmailAddresses), texts(cert.URIs))...)

	c.Key, c.Signature = format.AlgorithmOIDs(cert) // for what has no name
	if code, _ := set.SignedWith(cert); code != 0 {
		c.Signature = p.names().SchemeName(code)
	} else if cert.SignatureAlgorithm != x509.UnknownSignatureAlgorithm {
		c.Signature = cert.SignatureAlgorithm.String()
	}
	if scheme := set.SchemeOf(cert.PublicKey); scheme != nil && cert.PublicKeyAlgorithm != x509.RSA { // whose keys serve several schemes
		c.Key = scheme.Name()
	} else if cert.PublicKeyAlgorithm != x509.UnknownPublicKeyAlgorithm {
		c.Key = cert.PublicKeyAlgorithm.String()
	}
	switch key := cert.PublicKey.(type) {
	case *rsa.PublicKey:
		c.KeyBits = key.N.BitLen()
	case *ecdsa.PublicKey:
		c.KeyBits = key.Params().BitSize
	}
}

func texts[T any](names []T) (list []string) {
	for _, name := range names {
		list = append(list, safetext.Cut(fmt.Sprint(name), longestName))
	}
	return list
}
