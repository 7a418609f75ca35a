package outcome

import (
	"crypto/tls"
	"errors"
	"reflect"

	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/stdtls/tlsfield"
)

// State returns the outcome so far in crypto/tls's form.
func (o *Outcome) State() tls.ConnectionState {
	_, h := o.Progress()
	state := tls.ConnectionState{
		Version:                     h.Version,
		HandshakeComplete:           o.Complete,
		DidResume:                   h.Resumed,
		CipherSuite:                 h.CipherSuite,
		CurveID:                     h.Group,
		NegotiatedProtocol:          h.ALPN,
		ServerName:                  h.ServerName,
		PeerCertificates:            h.Auth.Peer,
		VerifiedChains:              h.Auth.Chains,
		SignedCertificateTimestamps: h.Auth.SCTs,
		OCSPResponse:                h.Auth.OCSP,
		ECHAccepted:                 h.ECHAccepted,
		HelloRetryRequest:           h.Retried,
	}
	//lint:ignore SA1019 crypto/tls always sets it, and older programs check it.
	state.NegotiatedProtocolIsMutual = true
	if h.ECHAccepted && o.Endpoint.IsClient {
		state.ServerName = o.Endpoint.Host // crypto/tls then gives the config's, and not the hello's
	}
	setLocalChain(&state, h.OwnChain)
	c := &carrier{outcome: o, suite: h.CipherSuite}
	if o.Err == nil {
		c.secret = h.ExporterSecret
	}
	tlsfield.StateExporter.Set(&state, c.export)
	return state
}

// Attach lets [Of] find o from a state of crypto/tls's, which exports as before.
func (o *Outcome) Attach(state *tls.ConnectionState) {
	if std := tlsfield.StateExporter.Get(state); std != nil {
		tlsfield.StateExporter.Set(state, (&carrier{outcome: o, std: std}).export)
	}
}

// A state has no field for a report, but it has an exporter, and that goes
// wherever the state is copied. A carrier is such an exporter. Asked for
// outcomeLabel it hands itself back, as an error.
type carrier struct {
	outcome *Outcome
	suite   uint16
	secret  keysched.Value
	std     tlsfield.Exporter // set if crypto/tls has the secret
}

const outcomeLabel = "hybridtls: not a label, but the outcome"

func (*carrier) Error() string { return "tls: reserved exporter label" }

func (c *carrier) export(label string, context []byte, length int) ([]byte, error) {
	switch {
	case label == outcomeLabel:
		return nil, c
	case c.std != nil:
		return c.std(label, context, length)
	case c.secret == (keysched.Value{}):
		return nil, errors.New("tls: no keying material unless the handshake has succeeded")
	}
	return c.outcome.Endpoint.Options.KnownSuite(c.suite).Export(c.secret, label, context, length)
}

// carrierCode tells our exporters from crypto/tls's, which Of must not call:
// during a handshake one of them can panic.
var carrierCode = reflect.ValueOf(new(carrier).export).Pointer()

// Of returns the outcome behind a state, or nil if the state is not ours.
func Of(state *tls.ConnectionState) *Outcome {
	if state == nil {
		return nil
	}
	export := tlsfield.StateExporter.Get(state)
	if export == nil || reflect.ValueOf(export).Pointer() != carrierCode {
		return nil
	}
	_, err := export(outcomeLabel, nil, 0)
	return err.(*carrier).outcome
}
