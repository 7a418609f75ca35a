package outcome

import (
	"crypto/tls"
	"time"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/keysched"
	"github.com/hybridtls/hybridtls/internal/wire"
	"github.com/hybridtls/hybridtls/report"
)

// Finish records the end of the handshake and tells the observers. It returns
// err, or the panic of an observer.
func (o *Outcome) Finish(err error) error {
	o.Err, o.Complete = err, err == nil
	if !o.Started.IsZero() {
		o.Duration = time.Since(o.Started)
	}
	if len(o.Observers) > 0 {
		if panicked := o.notify(); panicked != nil && err == nil {
			o.Err, o.Complete = panicked, false
		}
	}
	if o.Err != nil {
		o.ExporterSecret = keysched.Value{}
	}
	return o.Err
}

func (o *Outcome) notify() (err error) {
	defer alert.Recover(&err)
	r := o.Report()
	for _, observe := range o.Observers {
		observe(r)
	}
	return nil
}

func side(isClient bool) string {
	if isClient {
		return "client"
	}
	return "server"
}

// Report returns the outcome so far.
func (o *Outcome) Report() report.Report {
	r := report.Report{
		Transport:                  "tcp",
		Role:                       side(o.IsClient),
		Engine:                     "hybridtls",
		Signature:                  o.ServerKey,
		ALPN:                       o.ALPN,
		ServerName:                 o.ServerName,
		Resumed:                    o.Resumed,
		Retried:                    o.Retried,
		EarlyData:                  o.EarlyData,
		Redialed:                   o.Redialed,
		PostQuantumKeyExchange:     o.Complete && o.PostQuantumKeyExchange(),
		WhyClassical:               o.WhyClassical(),
		WhyClassicalAuthentication: o.Shortfall,
		BytesSent:                  o.Sent,
		BytesReceived:              o.Received,
		DurationMS:                 float64(o.Duration.Microseconds()) / 1000,
	}
	if o.Complete {
		r.WhyClassicalAuthentication = o.WhyClassicalAuthentication()
		r.PostQuantumAuthentication = r.WhyClassicalAuthentication == ""
	}
	if o.QUIC {
		r.Transport = "quic"
	}
	if o.HandedOver {
		r.Engine = "crypto/tls"
	}
	if o.Conn != nil && o.Conn.RemoteAddr() != nil {
		r.RemoteAddr = o.Conn.RemoteAddr().String()
	}
	if len(o.Peer) > 0 {
		r.PeerSubject = o.Peer[0].Subject.String()
	}
	if o.Err != nil {
		r.Error = o.Err.Error()
	}
	o.nameChoices(&r)
	o.nameOffers(&r)
	o.nameMessages(&r)
	return r
}

func (o *Outcome) nameChoices(r *report.Report) {
	if o.Version != 0 {
		r.Version = tls.VersionName(o.Version)
	}
	if o.CipherSuite != 0 {
		r.CipherSuite = tls.CipherSuiteName(o.CipherSuite)
	}
	if o.Group != 0 {
		r.Group = o.GroupName(o.Group)
	}
	if o.ServerScheme != 0 {
		r.Signature = o.SchemeName(o.ServerScheme)
	}
	if o.ClientScheme != 0 && o.ClientScheme != UnknownScheme {
		r.ClientSignature = o.SchemeName(o.ClientScheme)
	}
}

// UnknownScheme stands for a client's signature of which crypto/tls tells nothing.
const UnknownScheme tls.SignatureScheme = 0xFFFF

func (o *Outcome) nameOffers(r *report.Report) {
	if !o.IsClient {
		for _, id := range wire.Decode[tls.CurveID](o.offeredGroups.list()) {
			r.OfferedGroups = append(r.OfferedGroups, o.GroupName(id))
		}
		for _, code := range wire.Decode[tls.SignatureScheme](o.offeredSchemes.list()) {
			r.OfferedSignatures = append(r.OfferedSignatures, o.SchemeName(code))
		}
	} else if !o.HandedOver {
		for _, g := range o.UsedGroups {
			r.OfferedGroups = append(r.OfferedGroups, g.Name)
		}
		for _, s := range o.PeerSchemes {
			r.OfferedSignatures = append(r.OfferedSignatures, s.Name())
		}
	}
}

func (o *Outcome) nameMessages(r *report.Report) {
	if o.HandedOver {
		return
	}
	for i, m := range o.messages[:o.messageCount] {
		name := m.kind.String()
		if o.Retried && i == 1 && m.kind == wire.TypeServerHello {
			name = "HelloRetryRequest"
		}
		r.Messages = append(r.Messages, report.Message{Name: name, From: side(m.byClient), Bytes: int(m.size)})
	}
}
