package reload

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

func (s *Store) loadPair(i int) (take func() error, err error) {
	pair, err := s.sources.Pairs[i].Load()
	if err != nil {
		return nil, err
	}
	chain := Chain{Name: s.sources.Pairs[i].Name, Pair: &pair}
	for _, der := range pair.Certificate {
		cert, err := s.sources.Set.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", chain.Name, err)
		}
		chain.Certs = append(chain.Certs, cert)
	}
	if s.started() {
		err = chain.checkAfter(s.next.Chains[i], s.sources.Own)
	}
	return func() error {
		return s.replace(func(c *Credentials) error {
			c.Chains[i] = chain
			return nil
		})
	}, err
}

// checkAfter fails for a certificate that peers would refuse, unless it is
// already in use: that must not hold up the renewal of the others.
func (c Chain) checkAfter(old Chain, purpose x509.ExtKeyUsage) error {
	for _, cert := range c.Certs {
		if slices.ContainsFunc(old.Certs, cert.Equal) {
			continue
		}
		if err := c.checkDates(cert); err != nil {
			return err
		}
		role, known := map[x509.ExtKeyUsage]string{x509.ExtKeyUsageServerAuth: "server", x509.ExtKeyUsageClientAuth: "client"}[purpose]
		if usages := cert.ExtKeyUsage; known && len(usages) > 0 && !slices.Contains(usages, purpose) && !slices.Contains(usages, x509.ExtKeyUsageAny) {
			return fmt.Errorf("%s: the certificate %q %w a %s", c.Name, cert.Subject, ErrPurpose, role)
		}
	}
	return nil
}

// Check returns what a reload would have against the chain, if it were new.
func (c Chain) Check(purpose x509.ExtKeyUsage) error { return c.checkAfter(Chain{}, purpose) }

// ErrPurpose is that of a certificate which is not for its holder's role.
var ErrPurpose = errors.New("is not for")

func (c Chain) checkDates(cert *x509.Certificate) error {
	switch now := time.Now(); {
	case now.After(cert.NotAfter):
		return fmt.Errorf("%s: the certificate %q expired on %s", c.Name, cert.Subject, stamp(cert.NotAfter))
	case now.Before(cert.NotBefore):
		return fmt.Errorf("%s: the certificate %q is not valid until %s", c.Name, cert.Subject, stamp(cert.NotBefore))
	}
	return nil
}

// CheckLeaves fails if every leaf of ours is out of date. A peer may find its way around any other certificate.
func (c *Credentials) CheckLeaves() (err error) {
	for _, chain := range c.Chains {
		if err = chain.checkDates(chain.Certs[0]); err == nil {
			break
		}
	}
	return err
}
