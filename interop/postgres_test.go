//go:build unix

package interop

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// A postgres is a database with one user, who needs both a certificate and a password.
type postgres struct {
	programs, dir string
	owner         *syscall.Credential // nil for the test's own user
}

func newPostgres(t *testing.T) postgres {
	path := findPeer(t, "HYBRIDTLS_POSTGRES", "postgres")
	if !regexp.MustCompile(`\) (1[89]|[2-9]\d)`).MatchString(output(t, exec.Command(path, "--version"))) {
		missingPeer(t, "%s is older than PostgreSQL 18, and cannot choose ML-KEM; set HYBRIDTLS_POSTGRES", path)
	}
	// Another user could not enter the parent of a t.TempDir.
	db := postgres{programs: filepath.Dir(path), dir: Must(os.MkdirTemp("", "hybridtls-postgres"))}
	t.Cleanup(func() { os.RemoveAll(db.dir) })
	if os.Geteuid() == 0 { // PostgreSQL does not run as root
		nobody := Must(user.Lookup("nobody"))
		db.owner = &syscall.Credential{Uid: uint32(Must(strconv.Atoi(nobody.Uid))), Gid: uint32(Must(strconv.Atoi(nobody.Gid)))}
	}
	db.own(t, db.dir)
	db.write(t, "password", []byte("secret"))
	output(t, db.command("initdb", "--pgdata=data", "--username=client", "--pwfile=password", "--auth=reject", "--no-locale", "--no-sync"))
	db.write(t, "data/pg_hba.conf", []byte("hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-full\n"))
	return db
}

func (db postgres) own(t *testing.T, path string) {
	if db.owner == nil {
		return
	}
	Succeed(os.Chown(path, int(db.owner.Uid), int(db.owner.Gid)))
}

func (db postgres) write(t *testing.T, name string, data []byte) {
	path := filepath.Join(db.dir, name)
	PutFile(path, data)
	db.own(t, path)
}

func (db postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(db.programs, program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = db.dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: db.owner}
	return cmd
}

// start serves the database with p's certificate until the test ends, and returns its address.
func (db postgres) start(t *testing.T, p filePKI, groups string) string {
	for _, name := range []string{"server.pem", "server.key", "roots.pem"} {
		db.write(t, "data/"+name, Must(os.ReadFile(p.file(name))))
	}
	addr := freeAddr()
	host, port, _ := net.SplitHostPort(addr)
	server := testenv.Start(t, db.command("postgres", "-D", "data", "-h", host, "-p", port, "--unix_socket_directories=", "--fsync=off",
		"--ssl=on", "--ssl_groups="+groups, "--ssl_cert_file=server.pem", "--ssl_key_file=server.key", "--ssl_ca_file=roots.pem"))
	t.Cleanup(func() {
		server.Process.Signal(os.Interrupt) // a kill would leave its shared memory behind
		server.Status()
	})
	server.Await("ready to accept connections")
	return addr
}

const postgresAnswer = "TLSv1.3 for /CN=client"

func startPgx(t *testing.T, p filePKI, env, addr, channelBinding string) unmodified {
	return startUnmodified(t, p, env, "pgquery",
		"postgres://client:secret@"+addr+"/postgres?sslmode=verify-full&sslrootcert=roots.pem&sslcert=client.pem&sslkey=client.key"+
			"&require_auth=scram-sha-256&channel_binding="+channelBinding,
		"select version || ' for ' || client_dn from pg_stat_ssl where pid = pg_backend_pid()")
}

func TestUnmodifiedPgx(t *testing.T) {
	db, scheme := newPostgres(t), mldsa.MLDSA65()
	postQuantum, classical := newSites(t, scheme)

	t.Run("ML-DSA", func(t *testing.T) {
		client := startPgx(t, postQuantum, requireAll, db.start(t, postQuantum, "X25519MLKEM768"), "disable")
		client.succeeds(t, postgresAnswer)
		client.wasPostQuantum(t, "client", 1, scheme)
	})

	eachPolicy(t, "server with a classical group", func(t *testing.T, policy string) {
		client := startPgx(t, postQuantum, policy, db.start(t, postQuantum, "X25519"), "disable")
		client.ends(t, policy, postgresAnswer)
		client.judged(t, "client", policy)
	})

	// Where it is let through, this also shows that pgx can bind SCRAM to a connection of the engine.
	eachPolicy(t, "server with a classical certificate", func(t *testing.T, policy string) {
		client := startPgx(t, postQuantum, policy, db.start(t, classical, "X25519MLKEM768"), "require")
		client.ends(t, policy, postgresAnswer)
		client.judged(t, "client", policy)
	})

	// A binding uses the hash function of the certificate's signature (RFC 5929, Section 4.1).
	// ML-DSA has none. Nor has Ed25519, with which pgx fails in the same ways on crypto/tls.
	ed25519, _ := newSites(t, sig.Ed25519())
	for env, p := range map[string]filePKI{requireAll: postQuantum, stockTLS: ed25519} {
		t.Run("no channel binding/"+env, func(t *testing.T) {
			addr := db.start(t, p, "X25519MLKEM768")
			for binding, want := range map[string]string{
				"prefer":  "SCRAM channel binding negotiation error",
				"require": "channel binding is undefined for certificate signature algorithm",
			} {
				client := startPgx(t, p, env, addr, binding)
				WantEqual(t, "status", client.Status(), 1)
				WantText(t, client.Output(), want)
			}
		})
	}
}

func TestPsqlThroughANearEnd(t *testing.T) {
	db := newPostgres(t)
	p, _ := newSites(t, sig.ECDSAP256())
	_, near := startListener(t, p.flags("client"), "connect", db.start(t, p, "X25519MLKEM768"), "--starttls", "postgres", "--require", "kex")
	for _, mode := range []string{"prefer", "disable"} {
		psql := db.command("psql", "postgres://client:secret@"+near+"/postgres?require_auth=scram-sha-256&sslmode="+mode,
			"-c", "select version || ' for ' || client_dn from pg_stat_ssl where pid = pg_backend_pid()")
		WantText(t, output(t, psql), postgresAnswer)
	}
}
