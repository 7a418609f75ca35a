package outcome

import (
	"crypto/tls"
	"errors"

	"github.com/hybridtls/hybridtls/internal/keysched"
	"github.com/hybridtls/hybridtls/internal/tlsfield"
)

// State returns the outcome so far in crypto/tls's form.
func (o *Outcome) State() tls.ConnectionState {
	state := tls.ConnectionState{
		Version:                     o.Version,
		HandshakeComplete:           o.Complete,
		DidResume:                   o.Resumed,
		CipherSuite:                 o.CipherSuite,
		CurveID:                     o.Group,
		NegotiatedProtocol:          o.ALPN,
		ServerName:                  o.ServerName,
		PeerCertificates:            o.Peer,
		VerifiedChains:              o.Chains,
		SignedCertificateTimestamps: o.SCTs,
		OCSPResponse:                o.OCSP,
		HelloRetryRequest:           o.Retried,
	}
	//lint:ignore SA1019 crypto/tls always sets it, and older programs check it.
	state.NegotiatedProtocolIsMutual = true
	setLocalChain(&state, o.OwnChain)
	suite, secret := o.CipherSuite, o.ExporterSecret
	o.Attach(&state, func(label string, context []byte, length int) ([]byte, error) {
		if secret == (keysched.Value{}) {
			return nil, errors.New("tls: no keying material unless the handshake has succeeded")
		}
		return keysched.SuiteByID(suite).Export(secret, label, context, length)
	})
	return state
}

// A state has no field for a report, but it has an exporter, and that goes
// wherever the state is copied. Asked for this label it hands back the outcome.
const outcomeLabel = "hybridtls: not a label, but the outcome"

type carrier struct{ outcome *Outcome }

func (carrier) Error() string { return "tls: reserved exporter label" }

// Attach gives state an exporter, and lets [Of] find o from it.
func (o *Outcome) Attach(state *tls.ConnectionState, export tlsfield.Exporter) {
	tlsfield.StateExporter.Set(state, func(label string, context []byte, length int) ([]byte, error) {
		if label == outcomeLabel {
			return nil, carrier{o}
		}
		return export(label, context, length)
	})
}

// Of returns the outcome behind a state, or nil if the state is not ours.
func Of(state *tls.ConnectionState) *Outcome {
	if state == nil || tlsfield.StateExporter.Get(state) == nil {
		return nil
	}
	_, err := state.ExportKeyingMaterial(outcomeLabel, nil, 0)
	found, _ := err.(carrier)
	return found.outcome
}
