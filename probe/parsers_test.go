package probe

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

func TestTargets(t *testing.T) {
	for text, want := range map[string]string{
		"Example.com:443":                      "Example.com:443 example.com:443 false",
		"[::1]:https":                          "[::1]:https [::1]:443 false",
		"[fe80::1%eth0]:443":                   "[fe80::1%eth0]:443 [fe80::1%eth0]:443 false",
		"HTTPS://example.com/a?b=c#d":          "https://example.com:443 example.com:443 false",
		"https://example.com/@someone":         "https://example.com:443 example.com:443 false",
		"bücher.example:443":                   "bücher.example:443 xn--bcher-kva.example:443 false",
		"quic://[2001:db8::1]":                 "quic://[2001:db8::1]:443 [2001:db8::1]:443 true",
		"imaps://mail.example":                 "imaps://mail.example:993 mail.example:993 false",
		"postgresql://app:secret@db/shop?x=y":  "postgresql://db:5432 db:5432 false postgres",
		"ldap://dc1.example:3268/dc=example":   "ldap://dc1.example:3268 dc1.example:3268 false ldap",
		"example.com":                          "",
		"::1:443":                              "",
		"example.com:70000":                    "",
		"a b:443":                              "",
		"http://example.com":                   "",
		"app:secret@db:5432":                   "",
		"mysql://app:12/secret@db":             "",
		"mysql://app:secret%@db":               "",
		"redis://db?password=secret":           "",
		"https://app:secret@example.com:99999": "",
	} {
		target, err := parseTarget(text, false)
		got := fmt.Sprint(target.label, " ", target.addr(), " ", target.quic)
		if target.startTLS != nil {
			got += " " + target.startTLS.Name
		}
		if (err != nil) != (want == "") || err == nil && got != want || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%s: got %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestParseHosts(t *testing.T) {
	const list = "# the fleet\n\n  a.example:443  # web\nnonsense\nhttps://b.example/x#y\nhttps://c.example/ https://d.example/\n[::1]:25"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(list, "\n", "\r\n"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, file := range []string{list, "\ufeff" + list + "\n", strings.ReplaceAll(list, "\n", "\n\ufeff"), strings.ReplaceAll(list, "\n", "\r"), string(wide)} {
		targets, bad := ParseHosts([]byte(file))
		if !slices.Equal(targets, []string{"a.example:443", "https://b.example/x#y", "[::1]:25"}) ||
			len(bad) != 2 || !strings.HasPrefix(bad[0].Error(), "line 4: ") || !strings.HasPrefix(bad[1].Error(), "line 6: ") {
			t.Errorf("%q gave %q and %v", file, targets, bad)
		}
	}
}

func FuzzParseHosts(f *testing.F) {
	f.Add([]byte("a:1 # b\nsmtp://[::1]/c"))
	f.Fuzz(func(t *testing.T, list []byte) {
		targets, _ := ParseHosts(list)
		for _, text := range targets {
			target, _ := parseTarget(text, false)
			if again, err := parseTarget(target.label, false); err != nil || again != target {
				t.Errorf("a baseline would not find %q again: %+v, %v", text, again, err)
			}
		}
	})
}

func FuzzFlight(f *testing.F) {
	for _, h := range []wire.ServerHello{
		{LegacyVersion: tls.VersionTLS12, Retry: true, Version: tls.VersionTLS13, HasGroup: true, Group: tls.X25519},
		{LegacyVersion: tls.VersionTLS12, Random: make([]byte, 32), CipherSuite: suitesDHE[0]},
	} {
		rest := "\x0b\x00\x00\x07\x00\x00\x04\x00\x00\x01c" + "\x0c\x00\x00\x08\x00\x00\x00\x00\x00\x00\x04\x01" + "\x0e\x00\x00\x00"
		f.Add(frame(tls.VersionTLS12, append(h.Append(new(wire.Builder)), rest...)))
	}
	f.Fuzz(func(t *testing.T, flight []byte) {
		a := readFlight(bytes.NewReader(flight), nil)
		if a.fate != accepted && a.err == nil || a.fate == accepted && (a.version < versionSSL3 || a.version > tls.VersionTLS13) {
			t.Errorf("%+v", a)
		}
	})
}

func TestTablesAndScans(t *testing.T) {
	const scan = `<?xml version="1.0"?><!DOCTYPE nmaprun><nmaprun><hosthint><address addr="192.0.2.9" addrtype="ipv4"/></hosthint>
<host><address addr="00:00:5E:00:53:01" addrtype="mac"/><address addr="2001:db8::1" addrtype="ipv6"/><hostnames><hostname name="ptr.example" type="PTR"/></hostnames><ports>
<port protocol="tcp" portid="22"><state state="open"/><service name="ssh"/></port><port protocol="tcp" portid="587"><state state="open"/><service name="submission"/></port>
<port protocol="tcp" portid="1"><state state="closed"/></port><port protocol="tcp" portid="465"><state state="open"/><service name="smtp" tunnel="ssl"/></port></ports></host>
<host><address addr="192.0.2.1" addrtype="ipv4"/><hostnames><hostname name="a.example" type="user"/></hostnames><ports>
<port protocol="udp" portid="443"><state state="open|filtered"/><service name="https"/></port></ports></host></nmaprun>`
	for file, want := range map[string]string{
		scan:               "smtp://[2001:db8::1]:587 [2001:db8::1]:465 quic://a.example:443 | is not probed",
		scan[:len(scan)-9]: "smtp://[2001:db8::1]:587 [2001:db8::1]:465 quic://a.example:443 | not whole",

		"https://a/,https://b/\r\n":                                    "https://a/ https://b/ |",
		"a:1\nhttps://a/;https://b/\n":                                 "a:1 https://a/ https://b/ |",
		"Owner;URL;Checked\n\"Team,\nweb\";https://a/;10:30\n;;\n":     "https://a/ |",
		"host,port\na.example,443\n::1,25\n":                           "a.example:443 [::1]:25 |",
		"Service\tWhere\nshop #1\ta:1\n":                               "a:1 |",
		"target,backup\na:1,b:1\nc:1,\n":                               "c:1 | line 2: column 2",
		"a:1,b.example\n":                                              "| line 1",
		"name,url\nshop,\n":                                            "| line 2",
		"postgres://app:se,cret@db/\n":                                 "postgres://app:se,cret@db/ |",
		strings.Repeat("x", 1<<17):                                     "| limit",
		strings.Repeat("no.port\n", maxBadLines) + "a:1\nlast.example": "| the rest is not read",
	} {
		targets, bad := ParseHosts([]byte(file))
		wantTargets, fault, _ := strings.Cut(want, "|")
		if !slices.Equal(targets, strings.Fields(wantTargets)) || (bad == nil) != (fault == "") || !strings.Contains(fmt.Sprint("x ", bad), strings.TrimSpace(fault)) {
			t.Errorf("%.80q gave %q and %.200s", file, targets, fmt.Sprint(bad))
		}
	}
}
