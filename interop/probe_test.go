//go:build unix

package interop

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/probe"
	"github.com/hybridtls/hybridtls/sig"
)

// newSite returns a folder with certificates, which a server may read after it has changed its user.
func newSite(t *testing.T, scheme sig.Scheme) filePKI {
	p := newPKI(t, scheme)
	shared := Must(os.MkdirTemp("", "hybridtls-site"))
	t.Cleanup(func() { os.RemoveAll(shared) })
	os.Chmod(shared, 0o777)
	for _, name := range []string{"server.pem", "server.key", "root.pem"} {
		os.WriteFile(filepath.Join(shared, name), Must(os.ReadFile(p.file(name))), 0o644)
	}
	p.dir = shared
	return p
}

// configure writes a server's file, in which DIR stands for the site and PORT for the port of addr.
func (p filePKI) configure(name, text, addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	os.WriteFile(p.file(name), []byte(strings.NewReplacer("DIR", p.dir, "PORT", port).Replace(text)), 0o644)
	return p.file(name)
}

// startDaemon runs a server with children of its own, which only it can stop.
func startDaemon(t *testing.T, addr string, cmd *exec.Cmd) {
	server := testenv.Start(t, cmd)
	t.Cleanup(func() {
		server.Process.Signal(syscall.SIGTERM)
		server.Status()
	})
	awaitPort(t, server, addr)
}

const eximConfig = `
primary_hostname = localhost
spool_directory = DIR/spool
log_file_path = DIR/%slog
pid_file_path = DIR/pid
local_interfaces = 127.0.0.1.PORT
disable_ipv6 = true
keep_environment =
host_lookup =
tls_advertise_hosts = *
tls_certificate = DIR/server.pem
tls_privatekey = DIR/server.key
`

func startExim(t *testing.T, p filePKI) string {
	addr := freeAddr()
	startDaemon(t, addr, exec.Command(findPeer(t, "HYBRIDTLS_EXIM", "exim4"), "-C", p.configure("exim.conf", eximConfig, addr), "-bdf"))
	return addr
}

const dovecotConfig = `
base_dir = DIR/run
state_dir = DIR/state
log_path = /dev/stderr
listen = 127.0.0.1
protocols = PROTOCOL
ssl_cert = <DIR/server.pem
ssl_key = <DIR/server.key
default_internal_user = USER
default_internal_group = GROUP
default_login_user = USER
passdb {
  driver = static
}
service anvil {
  chroot =
}
service PROTOCOL-login {
  chroot =
  inet_listener PROTOCOL {
    port = PORT
  }
  inet_listener PROTOCOLs {
    port = 0
  }
}
`

func startDovecot(protocol string) func(*testing.T, filePKI) string {
	return func(t *testing.T, p filePKI) string {
		addr, owner := freeAddr(), Must(user.Current())
		if owner.Uid == "0" {
			owner = Must(user.Lookup("nobody"))
		}
		config := strings.NewReplacer("PROTOCOL", protocol, "USER", owner.Username, "GROUP", Must(user.LookupGroupId(owner.Gid)).Name).Replace(dovecotConfig)
		startDaemon(t, addr, exec.Command(findPeer(t, "HYBRIDTLS_DOVECOT", "dovecot"), "-F", "-c", p.configure("dovecot.conf", config, addr)))
		return addr
	}
}

const slapdConfig = `
TLSCertificateFile DIR/server.pem
TLSCertificateKeyFile DIR/server.key
TLSCACertificateFile DIR/root.pem
TLSVerifyClient allow
`

func startSlapd(t *testing.T, p filePKI) string {
	addr := freeAddr()
	startDaemon(t, addr, exec.Command(findPeer(t, "HYBRIDTLS_SLAPD", "slapd"), "-d", "0", "-f", p.configure("slapd.conf", slapdConfig, addr), "-h", "ldap://"+addr))
	return addr
}

const mariaDBConfig = `[mariadbd]
datadir = DIR
socket = DIR/socket
bind-address = 127.0.0.1
port = PORT
skip-grant-tables
skip-name-resolve
innodb = off
default-storage-engine = memory
ssl-cert = DIR/server.pem
ssl-key = DIR/server.key
`

func startMariaDB(t *testing.T, p filePKI) string {
	addr := freeAddr()
	startDaemon(t, addr, exec.Command(findPeer(t, "HYBRIDTLS_MARIADB", "mariadbd"),
		"--defaults-file="+p.configure("my.cnf", mariaDBConfig, addr), "--user="+Must(user.Current()).Username))
	return addr
}

func startPostgresWith(groups string) func(*testing.T, filePKI) string {
	return func(t *testing.T, p filePKI) string {
		os.Link(p.file("root.pem"), p.file("roots.pem"))
		return newPostgres(t).start(t, p, groups)
	}
}

func probeJSON(t *testing.T, args ...string) (r probe.Result) {
	t.Helper()
	out, _ := hybridtls(t, append([]string{"probe", "--json"}, args...)...).Output()
	if err := json.Unmarshal(out, &r); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return r
}

// agreesWithOpenSSL asks s_client for the verdict, the certificate, and each version and group.
func agreesWithOpenSSL(t *testing.T, r probe.Result, args ...string) {
	t.Helper()
	sClient := func(more ...string) string {
		out, _ := exec.Command(findOpenSSL(t), slices.Concat([]string{"s_client", "-cipher", "ALL:@SECLEVEL=0"}, args, more)...).CombinedOutput()
		return string(out)
	}
	connects := func(more ...string) bool { return strings.Contains(sClient(more...), "BEGIN CERTIFICATE") }
	usual := sClient()
	verdict := map[bool]probe.Verdict{true: probe.PostQuantum, false: probe.Classical}[strings.Contains(usual, "group: X25519MLKEM768")]
	leaf, _ := pem.Decode([]byte(usual))
	if leaf == nil || r.Verdict != verdict || len(r.Untested) > 0 || r.Chain[0].SHA256 != fmt.Sprintf("%x", sha256.Sum256(leaf.Bytes)) {
		t.Fatalf("the probe says %+v\nand OpenSSL:\n%s", r, usual)
	}
	WantEqual(t, "trusted", r.Trusted, true)
	WantEqual(t, "asks for a certificate", r.ClientCertificateRequested, strings.Contains(usual, "Requested Signature Algorithms"))
	for flag, version := range map[string]string{"-tls1": "TLS 1.0", "-tls1_1": "TLS 1.1", "-tls1_2": "TLS 1.2", "-tls1_3": "TLS 1.3"} {
		WantEqual(t, version, slices.Contains(r.Versions, version), connects(flag))
	}
	for _, group := range []string{"X25519MLKEM768", "SecP256r1MLKEM768", "x25519", "x448", "P-256", "P-384", "P-521", "ffdhe2048"} {
		WantEqual(t, group, slices.Contains(r.Groups, group), connects("-tls1_3", "-groups", group))
	}
}

func TestProbeOfRealServers(t *testing.T) {
	for _, server := range []struct {
		name, protocol string
		scheme         sig.Scheme
		start          func(*testing.T, filePKI) string
		say, hear      string // through connect
	}{
		{"Exim", "smtp", sig.RSAPSS256(), startExim, "QUIT\r\n", "221 localhost closing"},
		{"Dovecot", "imap", sig.ECDSAP256(), startDovecot("imap"), "a LOGOUT\r\n", "* BYE"},
		{"Dovecot", "pop3", sig.RSAPSS256(), startDovecot("pop3"), "QUIT\r\n", "+OK Logging out"},
		{"OpenLDAP", "ldap", sig.ECDSAP256(), startSlapd, "", ""},
		{"MariaDB", "mysql", sig.RSAPSS256(), startMariaDB, "", ""},
		{"PostgreSQL", "postgres", sig.ECDSAP256(), startPostgresWith("X25519:prime256v1"), "", ""},
		{"PostgreSQL with ML-KEM", "postgres", sig.ECDSAP256(), startPostgresWith("X25519MLKEM768:X25519"), "", ""},
	} {
		t.Run(server.name+"/"+server.protocol, func(t *testing.T) {
			p := newSite(t, server.scheme)
			addr := server.start(t, p)
			url := server.protocol + "://" + addr
			r := probeJSON(t, url, "--ca", p.file("root.pem"), "--thorough")
			agreesWithOpenSSL(t, r, "-connect", addr, "-starttls", server.protocol)
			WantEqual(t, "post-quantum, if configured to be", r.Verdict == probe.PostQuantum || !strings.Contains(server.name, "ML-KEM"), true)
			if bare := probeJSON(t, addr); len(bare.Versions) == 0 { // PostgreSQL also takes a hello at once
				WantText(t, bare.NextStep, url)
			} else {
				WantEqual(t, "verdict without STARTTLS", bare.Verdict, r.Verdict)
			}

			connect := []string{"connect", addr, "--starttls", server.protocol, "--ca", p.file("root.pem")}
			WantText(t, output(t, hybridtls(t, append(connect, "--json")...)), `"version":"`+r.Version)
			if server.say != "" {
				cmd := hybridtls(t, connect...)
				cmd.Stdin = strings.NewReader(server.say)
				if heard, _ := cmd.Output(); !strings.HasPrefix(string(heard), server.hear) { // and so without the greeting
					t.Errorf("connect printed %q", heard)
				}
			}
		})
	}
}

// MariaDB counts no errors against 127.0.0.1, so the probes come through a relay.
func TestProbeIsNotBlockedByMariaDB(t *testing.T) {
	p, addr := newSite(t, sig.RSAPSS256()), freeAddr()
	config := strings.Replace(mariaDBConfig, "skip-name-resolve", "max-connect-errors = 2", 1)
	startDaemon(t, addr, exec.Command(findPeer(t, "HYBRIDTLS_MARIADB", "mariadbd"), "--defaults-file="+p.configure("my.cnf", config, addr), "--user="+Must(user.Current()).Username))
	relay := Loopback(t)
	go func() {
		for conn, err := relay.Accept(); err == nil; conn, err = relay.Accept() {
			server := Must((&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).Dial("tcp", addr))
			go func() { io.Copy(server, conn); server.Close() }()
			go func() { io.Copy(conn, server); conn.Close() }()
		}
	}()
	args := []string{"mysql://" + relay.Addr().String(), "--ca", p.file("root.pem"), "--timeout", "2s"}
	for range 5 {
		r := probeJSON(t, args...)
		WantEqual(t, r.Summary, fmt.Sprint(r.Verdict, r.Trusted), "classicaltrue")
	}
	probeJSON(t, append(args, "--thorough")...)
	WantText(t, probeJSON(t, args...).Summary, "is blocked")
}

func TestProbeOfOldServers(t *testing.T) {
	p := newSite(t, sig.RSAPSS256())
	for flags, group := range map[string]string{
		"-tls1 -cipher ALL:@SECLEVEL=0":             "x25519",
		"-tls1_2 -cipher AES256-GCM-SHA384":         "rsa",
		"-tls1_2 -cipher DHE-RSA-AES256-GCM-SHA384": "dhe",
		"-tls1_3 -groups ffdhe2048":                 "ffdhe2048",
	} {
		args := append([]string{"s_server", "-www", "-accept", "127.0.0.1:0", "-cert", p.file("server.pem"), "-key", p.file("server.key")}, strings.Fields(flags)...)
		addr := testenv.Start(t, exec.Command(findOpenSSL(t), args...)).Await(`ACCEPT (\S+)\n`)
		r := probeJSON(t, addr, "--ca", p.file("root.pem"))
		WantEqual(t, flags, fmt.Sprint(r.Verdict, " ", r.Group), "classical "+group)
		if r.Version == "TLS 1.3" {
			WantEqual(t, "admits to not knowing the chain", slices.Contains(r.Untested, "chain"), true)
		} else {
			agreesWithOpenSSL(t, r, "-connect", addr)
		}
	}
}
