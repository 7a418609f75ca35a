package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

// A desk is a folder in which lines for hybridtls cert, openssl, keytool and java
// are run. The file "password" has the password that $PASSWORD stands for.
type desk struct {
	t   *testing.T
	dir string
}

const deskPassword = "hybridtls-test"

func newDesk(t *testing.T) desk {
	d := desk{t, t.TempDir()}
	d.write("password", deskPassword+"\n")
	d.write("index", "")
	d.write("ca.cnf", "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=default\ndefault_crl_days=30\n")
	return d
}

func (d desk) read(name string) string { return string(Must(os.ReadFile(filepath.Join(d.dir, name)))) }

func (d desk) write(name, content string) {
	PutFile(filepath.Join(d.dir, name), content)
}

func (d desk) command(line string) (cmd *exec.Cmd) {
	switch args := strings.Fields(strings.ReplaceAll(line, "$PASSWORD", deskPassword)); args[0] {
	case "cert":
		cmd = hybridtls(d.t, args...)
	case "openssl":
		cmd = exec.Command(findOpenSSL(d.t), args[1:]...)
	default:
		cmd = exec.Command(filepath.Join(findJDK(d.t), args[0]), args[1:]...)
	}
	cmd.Dir = d.dir
	return cmd
}

// run returns the output of the last line. Each must succeed.
func (d desk) run(lines ...string) (out string) {
	d.t.Helper()
	for _, line := range lines {
		if out = output(d.t, d.command(line)); d.t.Failed() {
			d.t.FailNow()
		}
	}
	return out
}

// refuse returns the output of a line that must fail for the given cause.
func (d desk) refuse(line, cause string) string {
	d.t.Helper()
	p := testenv.Start(d.t, d.command(line))
	if p.Status() == 0 {
		d.t.Errorf("%s succeeds", line)
	}
	WantText(d.t, p.Output(), cause)
	return p.Output()
}

// findJDK returns the folder of the programs of a JDK that has ML-DSA.
func findJDK(t *testing.T) string {
	java := Must(filepath.EvalSymlinks(findPeer(t, "HYBRIDTLS_JDK", "java")))
	release, _ := os.ReadFile(filepath.Join(filepath.Dir(java), "..", "release"))
	if !regexp.MustCompile(`JAVA_VERSION="(2[4-9]|[3-9]\d)`).Match(release) {
		missingPeer(t, "%s is older than 24; set HYBRIDTLS_JDK", java)
	}
	return filepath.Dir(java)
}

var caSchemes = map[string]string{
	"slhdsa_sha2_128f":  "SLH-DSA-SHA2-128f",
	"slhdsa_shake_192f": "SLH-DSA-SHAKE-192f",
	"mldsa65":           "ML-DSA-65",
	"ed448":             "ED448",
}

func TestOpenSSLAcceptsOurCA(t *testing.T) {
	for scheme := range caSchemes {
		t.Run(scheme, func(t *testing.T) {
			const root, ca = " --ca root.pem --ca-key root.key", " --ca ca.pem --ca-key ca.key"
			const verify = "openssl verify -x509_strict -check_ss_sig -crl_check_all -CAfile root.pem -untrusted ca.pem -CRLfile root.crl -CRLfile ca.crl "
			d := newDesk(t)
			d.run("cert new --permit example.com --permit 10.0.0.0/8 --scheme "+scheme,
				"cert request --name issuing --key ca.key --out ca.csr --scheme "+scheme,
				"openssl req -verify -noout -in ca.csr",
				"cert sign ca.csr --purpose ca --permit db.example.com --out ca.pem"+root,
				"cert crl --crl root.crl"+root,
				"cert crl --new --crl ca.crl"+ca,
				"openssl req -new -newkey ML-DSA-44 -noenc -keyout db.key -out db.csr -subj /DC=com/DC=example/CN=db.example.com",
				"cert sign db.csr --valid 6h --crl-url http://ca.test/ca.crl --out db.pem"+ca,
				"cert renew db.pem --crl ca.crl --out db-2.pem"+ca,
				verify+"-purpose sslserver -verify_hostname db.example.com db.pem db-2.pem",
				"cert revoke db.pem --reason superseded --crl ca.crl"+ca,
				"cert renew root.pem --out renewed.pem"+root,
				"cert renew ca.pem --out ca.pem --force"+root,
				strings.Replace(verify, "root.pem", "renewed.pem", 1)+"db-2.pem",
				"openssl pkey -noout -in root.key")
			d.refuse(verify+"db.pem", "certificate revoked")
			d.run("cert revoke ca.pem --crl root.crl" + root)
			d.refuse(verify+"db-2.pem", "certificate revoked")
		})
	}
}

func TestWeAcceptOpenSSLsCA(t *testing.T) {
	for scheme, algorithm := range caSchemes {
		t.Run(scheme, func(t *testing.T) {
			const ca = "openssl ca -config ca.cnf -cert ca.pem -keyfile ca.key "
			const verify = "cert verify --ca root.pem --crl root.crl --host a.test chain.p7b"
			d := newDesk(t)
			d.run("openssl req -x509 -noenc -keyout root.key -out root.pem -subj /CN=root -newkey "+algorithm,
				"openssl req -x509 -noenc -keyout ca.key -out ca.pem -subj /CN=ca -CA root.pem -CAkey root.key -newkey "+algorithm,
				"openssl req -x509 -noenc -keyout a.key -out a.pem -subj /CN=a -CA ca.pem -CAkey ca.key -newkey ML-DSA-44 "+
					"-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:a.test",
				"openssl ca -config ca.cnf -cert root.pem -keyfile root.key -gencrl -out root.crl",
				ca+"-gencrl -out empty.crl",
				"openssl crl2pkcs7 -in empty.crl -certfile ca.pem -certfile a.pem -outform der -out chain.p7b",
				verify,
				ca+"-revoke a.pem",
				ca+"-gencrl -out full.crl")
			d.refuse(verify+" --crl full.crl", "was revoked")

			// We take over its CA, and a peer that still has its last list must prefer ours.
			d.write("next.crl", d.read("empty.crl"))
			d.run("cert revoke a.pem --ca ca.pem --ca-key ca.key --crl next.crl")
			d.refuse("openssl verify -crl_check -CAfile root.pem -untrusted ca.pem -CRLfile next.crl -CRLfile empty.crl a.pem", "certificate revoked")
		})
	}
}

// OpenSSL issues whatever it is asked to, and then judges it as we do.
func TestNameConstraintsAsInOpenSSL(t *testing.T) {
	const key = "openssl req -x509 -noenc -newkey ED25519 "
	d := newDesk(t)
	d.run("cert new --dir ours --scheme mldsa44 --permit example.com --permit 10.0.0.0/8",
		key+"-keyout root.key -out root.pem -subj /CN=root -addext nameConstraints=critical,permitted;DNS:example.com,"+
			"permitted;email:example.com,permitted;URI:example.com,permitted;IP:10.0.0.0/255.0.0.0")
	for name, valid := range map[string][2]bool{
		"DNS:a.Example.com": {true, true}, "DNS:badexample.com": {}, "IP:10.1.1.1": {true, true}, "IP:11.1.1.1": {}, "IP:::1": {},
		"email:a@example.com": {true, true}, "email:a@b.example.com": {true, false}, "email:a@example.org": {},
		"URI:spiffe://example.com/a": {true, true}, "URI:spiffe://b.example.com/a": {true, false}, "URI:spiffe://example.org/a": {},
	} {
		for i, root := range []string{"ours/root", "root"} {
			d.run(key + "-keyout a.key -out a.pem -subj /CN=a -addext basicConstraints=CA:FALSE -addext subjectAltName=" + name + " -CA " + root + ".pem -CAkey " + root + ".key")
			d.agree(valid[i], name, "cert verify a.pem --ca "+root+".pem", "openssl verify -CAfile "+root+".pem a.pem")
		}
	}
}

func (d desk) agree(valid bool, about string, lines ...string) {
	d.t.Helper()
	for _, line := range lines {
		if out, err := d.command(line).CombinedOutput(); (err == nil) != valid {
			d.t.Errorf("%s: %s gives %v: %s", about, line, err, out)
		}
	}
}

func TestTrustSettingsAsInOpenSSL(t *testing.T) {
	d := newDesk(t)
	d.run("cert new --scheme mldsa44 --intermediate")
	for settings, valid := range map[string][2]bool{
		"root -setalias a": {true, true}, "root -addtrust serverAuth": {true, false}, "root -addreject serverAuth": {false, true},
		"root -addtrust emailProtection": {}, "root -addtrust anyExtendedKeyUsage -addreject clientAuth": {true, false},
		"root -addtrust serverAuth -addreject anyExtendedKeyUsage": {},
		"intermediate -addreject anyExtendedKeyUsage":              {}, "intermediate -addreject clientAuth": {true, false},
		"intermediate -addtrust clientAuth": {false, true},
	} {
		name, flags, _ := strings.Cut(settings, " ")
		bundle := d.run("openssl x509 -trustout -in " + name + ".pem " + flags)
		if name != "root" {
			bundle += d.read("root.pem")
		}
		d.write("trust.pem", bundle)
		for i, role := range []string{"server", "client"} {
			d.agree(valid[i], settings, "cert verify --ca trust.pem --purpose "+role+" "+role+".pem",
				"openssl verify -CAfile trust.pem -untrusted intermediate.pem -purpose ssl"+role+" "+role+".pem")
		}
	}
}

var keyDigests = regexp.MustCompile(`key SHA-256 +(\w+)`)

// sameKeys requires that file has the chain and the key of server.pem and server.key.
func (d desk) sameKeys(file string) {
	d.t.Helper()
	want := keyDigests.FindAllString(d.run("cert show server.pem server.key"), -1)
	if got := keyDigests.FindAllString(d.run("cert show --password-file password "+file), -1); len(want) < 2 || !slices.Equal(got, want) {
		d.t.Errorf("%s has the keys %q, want %q", file, got, want)
	}
}

func TestPKCS12WithOpenSSL(t *testing.T) {
	for _, scheme := range []string{"mldsa44", "mldsa87", "ecdsa_secp256r1_sha256"} {
		t.Run(scheme, func(t *testing.T) {
			d := newDesk(t)
			d.write("password", "pässwörd 🔑\n")
			d.run("cert new --intermediate --scheme slhdsa_sha2_128f --leaf-scheme "+scheme,
				"cert export --cert server.pem --key server.key --out ours.p12 --password-file password",
				"openssl pkcs12 -in ours.p12 -passin file:password -noenc -out opened.pem")
			d.sameKeys("opened.pem")
			for _, flags := range []string{"", "-pbmac1_pbkdf2", "-keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1"} {
				d.run("openssl pkcs12 -export -in server.pem -inkey server.key -passout file:password -out theirs.p12 " + flags)
				d.sameKeys("theirs.p12")
			}
		})
	}
}

func TestPKCS12WithJava(t *testing.T) {
	for _, scheme := range []string{"mldsa44", "mldsa65", "mldsa87", "ecdsa_secp256r1_sha256"} {
		t.Run(scheme, func(t *testing.T) {
			const keytool = "keytool -storepass $PASSWORD -alias web -keystore "
			d := newDesk(t)
			d.run("cert new --intermediate --scheme "+scheme,
				"cert export --cert server.pem --key server.key --alias web --out ours.p12 --password-file password",
				keytool+"ours.p12 -certreq -file signed.csr") // so Java can sign with the key
			WantEqual(t, "the request's key", keyDigests.FindString(d.run("cert show signed.csr")), keyDigests.FindString(d.run("cert show server.key")))
			d.run("keytool -importkeystore -srckeystore ours.p12 -srcstorepass $PASSWORD -destkeystore theirs.p12 -deststorepass $PASSWORD")
			d.sameKeys("theirs.p12")
		})
	}
}

func TestJavasOwnStores(t *testing.T) {
	const keytool = "keytool -storepass $PASSWORD -alias web -keystore "
	d := newDesk(t)
	d.run("cert new --scheme mldsa65",
		keytool+"keys.p12 -genkeypair -keyalg ML-DSA-65 -dname CN=web.test",
		keytool+"keys.p12 -certreq -file web.csr",
		"cert sign web.csr --ca root.pem --ca-key root.key --out web.pem",
		"cert export --cert web.pem --key keys.p12 --out web.p12 --password-file password",
		keytool+"roots.p12 -importcert -noprompt -file root.pem",
		"cert verify web.p12 --ca roots.p12 --host web.test --password-file password")
}

// advice returns the command that our refusal of a file names.
func (d desk) advice(file string) string {
	d.t.Helper()
	_, advice, _ := strings.Cut(d.refuse("cert show --password-file password "+file, "convert it with "), "convert it with ")
	return strings.Replace(advice, "FILE", file, 1)
}

func TestAdviceForOpenSSLWorks(t *testing.T) {
	const legacy = " -provider legacy -provider default"
	d := newDesk(t)
	d.run("cert new --scheme ecdsa_secp256r1_sha256")
	for _, old := range []string{
		"pkcs12 -export -in server.pem -inkey server.key -legacy",
		"pkcs12 -export -in server.pem -inkey server.key -keypbe PBE-SHA1-RC4-128" + legacy,
		"pkcs12 -export -in server.pem -inkey server.key -macalg sha3-256",
		"ec -in server.key -aes128",
		"pkcs8 -topk8 -in server.key -v1 PBE-MD5-DES" + legacy,
		"pkcs8 -topk8 -in server.key -v1 PBE-SHA1-RC2-40 -outform der" + legacy,
		"pkcs8 -topk8 -in server.key -v2 camellia128",
	} {
		d.run("openssl " + old + " -passout file:password -out old")
		d.write("new", d.run(d.advice("old")+" -passin pass:$PASSWORD -passout pass:$PASSWORD"))
		if strings.HasPrefix(old, "pkcs12") {
			d.sameKeys("new")
		} else {
			d.sameKeys("server.pem new")
		}
	}
}

func TestAdviceForJavaWorks(t *testing.T) {
	const passwords = " -srcstorepass $PASSWORD -deststorepass $PASSWORD"
	for _, format := range []string{"JKS", "JCEKS"} {
		d := newDesk(t)
		d.run("cert new --scheme ecdsa_secp256r1_sha256",
			"cert export --cert server.pem --key server.key --out ours.p12 --password-file password",
			"keytool -importkeystore -srckeystore ours.p12 -destkeystore old -deststoretype "+format+passwords)
		d.run(d.advice("old") + passwords)
		d.sameKeys("NEW.p12")
	}
}

func TestWhatOtherToolsWrite(t *testing.T) {
	const root = " --ca root.pem --ca-key root.key"
	d := newDesk(t)
	d.run("openssl genpkey -algorithm EC -pkeyopt group:P-256 -out root.key",
		"openssl req -new -x509 -x509v1 -config ca.cnf -key root.key -subj /CN=old -out root.pem",
		"openssl genpkey -algorithm EC -pkeyopt group:P-256 -pkeyopt ec_param_enc:explicit -out mac.key",
		"openssl req -x509 -key mac.key -subj /CN=mac.test -out mac.pem",
		"openssl req -new -newkey rsa:1024 -noenc -keyout weak.key -subj /CN=weak.test -out weak.csr")
	d.refuse("cert sign weak.csr"+root, "1024 bits")
	d.refuse("cert export --cert mac.pem --key mac.key --out mac.p12 --password-file password", "openssl req -new -key KEY")
	d.run("openssl req -new -key mac.key -subj /CN=mac.test -out mac.csr",
		"cert sign mac.csr --force --out mac.pem"+root,
		"cert crl --new --crl root.crl"+root,
		"openssl verify -crl_check -CAfile root.pem -CRLfile root.crl mac.pem",
		"openssl base64 -A -in mac.pem -out tls.crt",
		"openssl base64 -A -in mac.key -out tls.key",
		"cert export --cert tls.crt --key tls.key --out mac.p12 --password-file password")
}
