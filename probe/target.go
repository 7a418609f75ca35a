package probe

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/internal/starttls"
)

// A target is a server, and the way to its handshake.
type target struct {
	label      string // for Result.Host
	host, port string
	quic       bool
	startTLS   *starttls.Protocol
}

func (t target) addr() string { return net.JoinHostPort(t.host, t.port) }

// as returns the URL of the same server under another scheme.
func (t target) as(scheme string) string { return (&url.URL{Scheme: scheme, Host: t.addr()}).String() }

// directPorts has the schemes whose connections begin with the handshake.
var directPorts = map[string]string{
	"https": "443", "tls": "443", "quic": "443", "smtps": "465", "imaps": "993", "pop3s": "995", "ldaps": "636",
}

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)

// parseTarget quotes nothing in its errors that could be a password.
func parseTarget(text string, overQUIC bool) (t target, err error) {
	if strings.Contains(text, "://") {
		t, err = parseURL(text, overQUIC)
	} else if t.host, t.port, err = net.SplitHostPort(text); err != nil || strings.Contains(text, "@") {
		return t, fmt.Errorf("%s is not HOST:PORT or a URL, such as example.com:443, [::1]:443 or smtp://example.com", quote(text))
	} else {
		t.label, t.quic = text, overQUIC
	}
	if err != nil {
		return t, err
	}
	network := map[bool]string{false: "tcp", true: "udp"}[t.quic]
	port, err := net.LookupPort(network, t.port)
	if err != nil || port == 0 {
		return t, fmt.Errorf("%s has no port from 1 to 65535", quote(text))
	}
	t.port = strconv.Itoa(port)
	if _, err := netip.ParseAddr(t.host); err == nil {
		return t, nil
	}
	// An empty host is this machine, as it is for package net.
	if t.host, err = idna.ToASCII(strings.ToLower(cmp.Or(t.host, "localhost"))); err != nil || !hostName.MatchString(t.host) {
		return t, fmt.Errorf("%s has no valid host name or address", quote(text))
	}
	return t, nil
}

func parseURL(text string, overQUIC bool) (t target, err error) {
	u, err := url.Parse(text)
	// A password with a bare "/", "?" or "#" would pass for the port and the path.
	if err != nil || u.Hostname() == "" || u.User == nil && u.Scheme != "https" && strings.Contains(text, "@") {
		return t, fmt.Errorf("%s is not a valid URL", quote(text))
	}
	port, direct := directPorts[u.Scheme]
	if !direct {
		if t.startTLS = starttls.Named(strings.Replace(u.Scheme, "postgresql", "postgres", 1)); t.startTLS == nil {
			return t, fmt.Errorf("%s has an unknown scheme: want https, tls, quic, smtp, imap, pop3, ldap, postgres or mysql", quote(text))
		}
		port = t.startTLS.Port
	}
	t.host, t.port = u.Hostname(), cmp.Or(u.Port(), port)
	t.label, t.quic = t.as(u.Scheme), u.Scheme == "quic" || u.Scheme == "https" && overQUIC
	return t, nil
}

var credentials = regexp.MustCompile(`^(\w+://)?.*@|\?.*`)

func quote(text string) string {
	return strconv.Quote(safetext.Cut(credentials.ReplaceAllString(text, "${1}..."), 100))
}

// CheckTarget returns an error unless [Probe] can make sense of addr.
func CheckTarget(addr string) error {
	_, err := parseTarget(addr, false)
	return err
}
