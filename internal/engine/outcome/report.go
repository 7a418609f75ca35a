package outcome

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/report"
)

// Report returns the outcome so far.
func (o *Outcome) Report() report.Report {
	s, h := o.Progress()
	r := report.Report{
		Transport:     "tcp",
		Role:          side(o.Endpoint.IsClient),
		Engine:        "hybridtls",
		ALPN:          h.ALPN,
		ServerName:    h.ServerName,
		Resumed:       h.Resumed,
		Retried:       h.Retried,
		EarlyData:     h.EarlyData,
		ECHAccepted:   h.ECHAccepted,
		Redialed:      o.Redialed,
		BytesSent:     o.Sent,
		BytesReceived: o.Received,
		DurationMS:    float64(o.duration.Microseconds()) / 1000,
	}
	if o.Endpoint.QUIC {
		r.Transport = "quic"
	}
	if h.HandedOver {
		r.Engine = "crypto/tls"
	}
	o.namePlace(&r, s)
	if o.Err != nil {
		r.Err, r.Error = o.Err, o.Err.Error()
	}
	if h.ECHKEM != 0 {
		r.ECHKEM, r.PostQuantumECH = sealed.DescribeKEM(h.ECHKEM)
		r.PostQuantumECH = r.PostQuantumECH && o.Complete
	}
	if h.Claimed != nil && (h.Proved || o.Err != nil) {
		NamePeer(&r, h.Claimed)
	}
	if s != nil {
		o.addVerdict(&r, s, h)
	}
	if refusal, ok := errors.AsType[*judge.Refusal](o.Err); ok {
		r.WhyClassical = cmp.Or(refusal.KeyExchange, r.WhyClassical)
		r.WhyClassicalAuthentication = refusal.Authentication
	}
	nameChoices(&r, o.Endpoint.Options, h)
	o.nameOffers(&r, s, h)
	if h.Anchor != "" {
		r.TrustAnchor = h.Anchor.String()
	}
	for _, id := range h.AvailableAnchors {
		r.AvailableTrustAnchors = append(r.AvailableTrustAnchors, id.String())
	}
	nameMessages(&r, h)
	cutPeerText(&r)
	return r
}

// addVerdict gives what the judge says of it. Only a handshake that has finished is post-quantum.
func (o *Outcome) addVerdict(r *report.Report, s *settings.Settings, h *facts.Handshake) {
	known := h.ForJudge(s)
	r.WhyClassical = cmp.Or(o.ServerLacks, known.WhyClassical)
	if !o.Complete {
		return
	}
	names := judge.StrengthNames
	r.Ratings = report.Ratings{KeyExchange: names[known.KeyExchange], Past: names[known.Past], Own: names[known.Own], Peer: names[known.Peer]}
	r.Ratings.Spare = known.Own != judge.None && known.Own < judge.CNSA2 && mayHaveSpare(s, known.OwnRefused)
	verdict := judge.Judge(&known, s.Policy, nil)
	r.WhyClassicalAuthentication = verdict.WhyClassicalAuthentication
	if o.Unconfirmed {
		r.WhyClassical = cmp.Or(r.WhyClassical, report.Unconfirmed)
		r.WhyClassicalAuthentication = cmp.Or(r.WhyClassicalAuthentication, report.Unconfirmed)
		return
	}
	r.PostQuantumKeyExchange = verdict.PostQuantumKeyExchange
	r.PostQuantumAuthentication = r.WhyClassicalAuthentication == ""
}

func mayHaveSpare(s *settings.Settings, refused bool) bool {
	byCallback := s.IsClient && s.Config.GetClientCertificate != nil || !s.IsClient && s.Config.GetCertificate != nil
	return byCallback || !refused && len(s.Config.Certificates)+len(s.Ruled().Chains) > 1
}

// namePlace says where the handshake ran, and under which rule.
func (o *Outcome) namePlace(r *report.Report, s *settings.Settings) {
	e := o.Endpoint
	if s != nil {
		e = s.Endpoint
	}
	r.Policy, r.Rule, r.RuleUncertain = judge.PolicyNames[e.Required()], strings.Join(e.Ruled().Names, ", "), e.Ruled().Uncertain
	r.RuleFiles = e.Ruled().Files
	r.Program, r.Host = buildinfo.Process()
	if e.IsClient {
		r.DialedName = cmp.Or(o.Endpoint.Host, r.ServerName)
	}
	if o.Conn == nil {
		return
	}
	if addr := settings.Ask(o.Conn.RemoteAddr); addr != nil {
		r.RemoteAddr = addr.String()
	}
	if addr := settings.Ask(o.Conn.LocalAddr); addr != nil {
		r.LocalAddr = addr.String()
	}
}

func side(isClient bool) string {
	if isClient {
		return "client"
	}
	return "server"
}

// maxPeerNames bounds what a stranger's certificate can add to a report.
const maxPeerNames = 16

// maxPeerText is the length of the longest SPIFFE ID, and more than any other real name needs.
const maxPeerText = 2048

func cutPeerText(r *report.Report) {
	for _, text := range []*string{&r.ServerName, &r.DialedName, &r.Rule, &r.PeerSubject, &r.PeerSerial, &r.Error} {
		*text = safetext.Cut(*text, maxPeerText)
	}
	for i, name := range r.PeerNames {
		r.PeerNames[i] = safetext.Cut(name, maxPeerText)
	}
}

// NamePeer describes leaf in r.
func NamePeer(r *report.Report, leaf *x509.Certificate) {
	r.PeerSubject, r.PeerSerial = leaf.Subject.String(), fmt.Sprintf("%X", leaf.SerialNumber)
	add := func(name string) {
		if len(r.PeerNames) < maxPeerNames {
			r.PeerNames = append(r.PeerNames, name)
		}
	}
	for _, uri := range leaf.URIs {
		add(uri.String())
	}
	for _, name := range leaf.DNSNames {
		add(name)
	}
	for _, address := range leaf.EmailAddresses {
		add(address)
	}
	for _, address := range leaf.IPAddresses {
		add(address.String())
	}
}

func nameChoices(r *report.Report, names *settings.Options, h *facts.Handshake) {
	if h.Version != 0 {
		r.Version = tls.VersionName(h.Version)
	}
	if h.CipherSuite != 0 {
		r.CipherSuite = names.SuiteName(h.CipherSuite)
	}
	if h.Group != 0 {
		r.Group = names.GroupName(h.Group)
	}
	r.Signature = h.ServerKey
	if code := h.Auth.ServerScheme; code != 0 {
		r.Signature = names.SchemeName(code)
	}
	if code := h.Auth.ClientScheme; code != 0 && code != facts.UnknownScheme {
		r.ClientSignature = names.SchemeName(code)
	}
}

func (o *Outcome) nameOffers(r *report.Report, s *settings.Settings, h *facts.Handshake) {
	names := o.Endpoint.Options
	switch {
	case !o.Endpoint.IsClient:
		for _, id := range wire.Decode[tls.CurveID](h.Offer.Groups.List()) {
			r.OfferedGroups = append(r.OfferedGroups, names.GroupName(id))
		}
		for _, code := range wire.Decode[tls.SignatureScheme](h.Offer.Schemes.List()) {
			r.OfferedSignatures = append(r.OfferedSignatures, names.SchemeName(code))
		}
	case s != nil && !h.HandedOver:
		for _, group := range s.Groups {
			r.OfferedGroups = append(r.OfferedGroups, group.Name)
		}
		for _, scheme := range s.PeerSchemes {
			r.OfferedSignatures = append(r.OfferedSignatures, scheme.Name())
		}
	}
}

func nameMessages(r *report.Report, h *facts.Handshake) {
	if h.HandedOver {
		return
	}
	for i, m := range h.Messages.List() {
		name := m.Type.String()
		if h.Retried && i == 1 && m.Type == wire.TypeServerHello {
			name = "HelloRetryRequest"
		}
		r.Messages = append(r.Messages, report.Message{Name: name, From: side(m.ByClient), Bytes: int(m.Size)})
	}
}
