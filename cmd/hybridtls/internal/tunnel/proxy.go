package tunnel

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pires/go-proxyproto"
	"github.com/pires/go-proxyproto/tlvparse"

	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/report"
)

// These are among the types that the PROXY protocol leaves to applications.
const (
	typeClientName = proxyproto.PP2_TYPE_MIN_CUSTOM + iota
	typeClientScheme
	typePostQuantum
)

// ianaGroups has those whose names in reports are not IANA's.
var ianaGroups = map[string]string{"P-256": "secp256r1", "P-384": "secp384r1", "P-521": "secp521r1"}

// writeProxyHeader sends version 2 of HAProxy's PROXY protocol, in one write.
func writeProxyHeader(w io.Writer, client, local net.Addr, state *tls.ConnectionState, r report.Report, allow judge.Names) error {
	// Backends take only streams, so a QUIC client is described as if it were on TCP.
	if source, ok := client.(*net.UDPAddr); ok {
		destination := net.TCPAddrFromAddrPort(local.(*net.UDPAddr).AddrPort())
		if source.IP.To4() != nil && destination.IP.IsUnspecified() {
			destination.IP = net.IPv4zero
		}
		client, local = net.TCPAddrFromAddrPort(source.AddrPort()), destination
	}
	var fields []proxyproto.TLV
	add := func(to *[]proxyproto.TLV, kind proxyproto.PP2Type, value string) {
		// A backend might cut a name at a zero byte, or copy a line break into a header of its own.
		if value != "" && utf8.ValidString(value) && !strings.ContainsFunc(value, unicode.IsControl) {
			*to = append(*to, proxyproto.TLV{Type: kind, Value: []byte(value)})
		}
	}
	if state.NegotiatedProtocol != Protocol {
		add(&fields, proxyproto.PP2_TYPE_ALPN, state.NegotiatedProtocol)
	}
	const longestHost = 255 // HAProxy drops a connection with more
	if len(state.ServerName) <= longestHost {
		add(&fields, proxyproto.PP2_TYPE_AUTHORITY, state.ServerName)
	}
	ssl := tlvparse.PP2SSL{Client: tlvparse.PP2_BITFIELD_CLIENT_SSL, Verify: 1}
	add(&ssl.TLV, proxyproto.PP2_SUBTYPE_SSL_VERSION, strings.Replace(tls.VersionName(state.Version), " ", "v", 1))
	if len(state.PeerCertificates) > 0 { // we ask for none that we do not verify
		leaf := state.PeerCertificates[0]
		ssl.Verify = 0
		ssl.Client |= tlvparse.PP2_BITFIELD_CLIENT_CERT_SESS
		if !state.DidResume {
			ssl.Client |= tlvparse.PP2_BITFIELD_CLIENT_CERT_CONN
		}
		add(&ssl.TLV, proxyproto.PP2_SUBTYPE_SSL_CN, leaf.Subject.CommonName)
		add(&fields, typeClientName, cmp.Or(allow.Match(leaf), firstName(leaf)))
	}
	add(&ssl.TLV, proxyproto.PP2_SUBTYPE_SSL_CIPHER, r.CipherSuite)
	add(&ssl.TLV, proxyproto.PP2_SUBTYPE_SSL_GROUP, cmp.Or(ianaGroups[r.Group], r.Group))
	add(&ssl.TLV, proxyproto.PP2_SUBTYPE_SSL_SIG_SCHEME, r.Signature)
	add(&fields, typeClientScheme, r.ClientSignature)
	switch {
	case !r.PostQuantumKeyExchange:
		add(&fields, typePostQuantum, "none")
	case !r.PostQuantumAuthentication:
		add(&fields, typePostQuantum, "kex")
	default:
		add(&fields, typePostQuantum, "all")
	}
	secured, err := ssl.Marshal()
	if err != nil {
		return err
	}
	header := proxyproto.HeaderProxyFromAddrs(2, client, local)
	if err := header.SetTLVs(append(fields, secured)); err != nil {
		return err
	}
	_, err = header.WriteTo(w)
	return err
}

// firstName returns the first alternative name that a report has, or "" if that
// is not of the form of its kind, and so could be taken for a name of another.
func firstName(leaf *x509.Certificate) string {
	var r report.Report
	outcome.NamePeer(&r, leaf)
	name := cmp.Or(r.PeerNames...)
	switch {
	case len(leaf.URIs) > 0 && !leaf.URIs[0].IsAbs(),
		slices.Contains(leaf.DNSNames, name) && !judge.IsDNSName(name),
		slices.Contains(leaf.EmailAddresses, name) && !strings.Contains(name, "@"):
		return ""
	}
	return name
}
