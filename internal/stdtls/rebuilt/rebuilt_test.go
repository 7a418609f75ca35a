package rebuilt_test

import (
	"bufio"
	"crypto"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestFalconWithUnmodifiedLibraries(t *testing.T) {
	needAll(t)
	client, server := configs(falconPKI())
	r := tryQUIC(t, client, server).report()
	WantEqual(t, "QUIC", [4]any{r.Transport, r.Engine, r.ClientSignature, r.PostQuantumAuthentication}, [4]any{"quic", "hybridtls", "falcon512", true})

	client.NextProtos, server.NextProtos = nil, nil
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r, _ := tlsext.ReportOf(request.TLS)
		fmt.Fprint(w, request.Proto, " ", r.ClientSignature, " ", r.PostQuantumAuthentication)
	}))
	web.TLS, web.EnableHTTP2 = server, true
	web.StartTLS()
	defer web.Close()
	response := Must((&http.Client{Transport: &http.Transport{TLSClientConfig: client, ForceAttemptHTTP2: true}}).Get(web.URL))
	WantEqual(t, "answer", string(Must(io.ReadAll(response.Body))), "HTTP/2.0 falcon512 true")
}

// With no variable set, each config does on either side what it does without the patch.
func TestWhatWorkedStillWorks(t *testing.T) {
	needAll(t)
	for name, edit := range map[string]func(client, server *tls.Config){
		"unknown group": func(c, s *tls.Config) {
			c.CurvePreferences, s.CurvePreferences = []tls.CurveID{0x1234, tls.CurveP384}, []tls.CurveID{tls.CurveP384, 0x4321}
		},
		"only unknown groups": func(c, s *tls.Config) { c.CurvePreferences = []tls.CurveID{0x1234} },
		"retry":               func(c, s *tls.Config) { s.CurvePreferences = []tls.CurveID{tls.CurveP521} },
		"old client":          func(c, s *tls.Config) { c.MaxVersion = tls.VersionTLS12 },
		"old server":          func(c, s *tls.Config) { s.MaxVersion = tls.VersionTLS12 },
		"old server, refused": func(c, s *tls.Config) { s.MaxVersion, c.MinVersion = tls.VersionTLS12, tls.VersionTLS13 },
		"one old suite": func(c, s *tls.Config) {
			s.MaxVersion, c.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA}
		},
		"ECH":                  func(c, s *tls.Config) { s.EncryptedClientHelloKeys = testpki.UseECH(c) },
		"ECH that is not used": func(c, s *tls.Config) { s.EncryptedClientHelloKeys = testpki.UseECH(new(tls.Config)) },
		"no certificate":       func(c, s *tls.Config) { s.Certificates = nil },
		"no client's":          func(c, s *tls.Config) { c.Certificates = nil },
		"a spare without a key": func(c, s *tls.Config) {
			s.Certificates = append(s.Certificates, tls.Certificate{Certificate: [][]byte{{1}}})
		},
		"a damaged spare beside an expired chain": func(c, s *tls.Config) {
			expired := testpki.Leaf("localhost", sig.ECDSAP256(), ecdsaPKI().Issuer(), testpki.Expired)
			s.Certificates = []tls.Certificate{expired, {Certificate: [][]byte{{1}}, PrivateKey: expired.PrivateKey}}
			c.InsecureSkipVerify, c.ServerName = true, ""
		},
		"wrong name":          func(c, s *tls.Config) { c.ServerName = "other" },
		"other protocol":      func(c, s *tls.Config) { c.NextProtos = []string{"other"} },
		"empty protocol":      func(c, s *tls.Config) { s.NextProtos = []string{"", "test"} },
		"name and port":       func(c, s *tls.Config) { c.ServerName, c.InsecureSkipVerify = "localhost:443", true },
		"address in brackets": func(c, s *tls.Config) { c.ServerName, c.InsecureSkipVerify = "[127.0.0.1]", true },
		"address with a zone": func(c, s *tls.Config) { c.ServerName, c.InsecureSkipVerify = "[fe80::a%eth]", true },
		"old server with only unknown groups": func(c, s *tls.Config) {
			s.MaxVersion, s.CurvePreferences = tls.VersionTLS12, []tls.CurveID{0x1234}
		},
	} {
		t.Run(name, func(t *testing.T) {
			outcome := func(asClient, asServer wrapper) string {
				client, server := configs(ecdsaPKI())
				edit(client, server)
				c, s := try(asClient, client, asServer, server)
				if c.err != nil || s.err != nil {
					return fmt.Sprint("failed: ", c.err != nil, s.err != nil)
				}
				return fmt.Sprint(c.Version, c.CipherSuite, c.CurveID, c.ECHAccepted, s.NegotiatedProtocol, s.ServerName, len(c.VerifiedChains), len(s.VerifiedChains))
			}
			want := outcome(stockClient, stockServer)
			WantEqual(t, "our client's outcome", outcome(tls.Client, stockServer), want)
			WantEqual(t, "our server's outcome", outcome(stockClient, tls.Server), want)
			WantEqual(t, "the outcome of both", outcome(tls.Client, tls.Server), want)
		})
	}
}

// An adapter of a stream often has only the methods that crypto/tls calls.
type addressless struct{ net.Conn }

func (addressless) RemoteAddr() net.Addr { panic("not implemented") }

func TestConnWithoutAnAddress(t *testing.T) {
	needAll(t)
	adapted := func(as wrapper) wrapper {
		return func(conn net.Conn, config *tls.Config) *tls.Conn { return as(addressless{conn}, config) }
	}
	client, server := configs(ecdsaPKI())
	connect(t, adapted(stockClient), client, adapted(stockServer), server)
	connect(t, adapted(tls.Client), client, adapted(tls.Server), server)
}

func TestNothingGoesRoundThePolicy(t *testing.T) {
	if !inProcessWith(t, "HYBRIDTLS_POLICY=require-kex") {
		return
	}
	onlyCurve := func(c *tls.Config) { c.CurvePreferences = []tls.CurveID{tls.X25519} }
	for name, weaken := range map[string]func(*tls.Config){
		"classical group": onlyCurve,
		"TLS 1.2":         func(c *tls.Config) { c.MaxVersion, c.Renegotiation = tls.VersionTLS12, tls.RenegotiateFreelyAsClient },
	} {
		for _, ech := range []bool{false, name != "TLS 1.2"} {
			for _, weakClient := range []bool{false, true} {
				t.Run(fmt.Sprint(name, ech, weakClient), func(t *testing.T) {
					client, server := configs(ecdsaPKI())
					if ech {
						server.EncryptedClientHelloKeys = testpki.UseECH(client)
					}
					connect(t, tls.Client, client, tls.Server, server)
					c := tryQUIC(t, client, server)
					WantEqual(t, "QUIC", [3]any{c.err, c.ECHAccepted, c.report().PostQuantumKeyExchange}, [3]any{nil, ech, true})

					weaken(map[bool]*tls.Config{true: client, false: server}[weakClient])
					connect(t, stockClient, client, stockServer, server)
					c, _ = try(tls.Client, client, stockServer, server)
					_, s := try(stockClient, client, tls.Server, server)
					WantEqual(t, "connections made", [3]bool{c.err == nil, s.err == nil, tryQUIC(t, client, server).err == nil}, [3]bool{})
				})
			}
		}
	}

	t.Run("a config that a callback chooses", func(t *testing.T) {
		client, chosen := configs(ecdsaPKI())
		onlyCurve(chosen)
		server := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return chosen, nil }}
		_, s := try(stockClient, client, tls.Server, server)
		WantEqual(t, "refused by the policy", errors.Is(s.err, tlsext.ErrPolicy), true)
	})
	t.Run("the program's own options", func(t *testing.T) {
		client, _ := configs(ecdsaPKI())
		lax := []tlsext.Option{tlsext.WithPolicy(tlsext.Prefer), tlsext.WithGroups(classical.X25519())}
		_, quicErr := quicext.ClientConfig(client, lax...)
		_, tcpErr := tlsext.ClientConfig(client, lax...)
		for _, err := range []error{quicErr, tcpErr, tlsext.CheckClientConfig(client, lax...)} {
			WantEqual(t, "refused by the policy", errors.Is(err, tlsext.ErrPolicy), true)
		}
	})
}

func TestRequireAll(t *testing.T) {
	if !inProcessWith(t, "HYBRIDTLS_POLICY=require-all") {
		return
	}
	client, server := configs(falconPKI())
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	for _, resumed := range []bool{false, true} {
		_, s := connect(t, tls.Client, client, tls.Server, server)
		WantEqual(t, "post-quantum, and resumed", [2]bool{s.report().PostQuantumAuthentication, s.DidResume}, [2]bool{true, resumed})
	}
	client.InsecureSkipVerify = true
	c, _ := try(tls.Client, client, tls.Server, server)
	WantError(t, c.err, "InsecureSkipVerify leaves it so")

	for _, ech := range []bool{false, true} {
		client, server := configs(ecdsaPKI())
		if ech {
			server.EncryptedClientHelloKeys = testpki.UseECH(client)
		}
		c, _ := try(tls.Client, client, stockServer, server)
		_, s := try(stockClient, client, tls.Server, server)
		WantEqual(t, "connections made", [3]bool{c.err == nil, s.err == nil, tryQUIC(t, client, server).err == nil}, [3]bool{})
	}
}

func TestListsAndReportsFromTheEnvironment(t *testing.T) {
	log := filepath.Join(t.TempDir(), "tls.jsonl")
	if inProcessWith(t, "HYBRIDTLS_GROUPS=secp384r1mlkem1024, x25519", "HYBRIDTLS_SCHEMES=falcon512", "HYBRIDTLS_REPORT="+log) {
		client, server := configs(falconPKI())
		client.CurvePreferences = []tls.CurveID{tls.CurveP256}
		connect(t, tls.Client, client, tls.Server, server)
		WantEqual(t, "QUIC's error", tryQUIC(t, client, server).err, nil)
		client, server = configs(ecdsaPKI())
		c, _ := try(tls.Client, client, stockServer, server)
		WantEqual(t, "an unnamed scheme passes", c.err == nil, false)
		return
	}
	counts := make(map[string]int)
	lines := bufio.NewScanner(Must(os.Open(log)))
	lines.Scan()
	WantEqual(t, "the first line has what is in force", strings.Contains(lines.Text(), `"rebuilt":true,"floor":"prefer","groups":["SecP384r1MLKEM1024","x25519"]`), true)
	for lines.Scan() {
		var r report.Report
		WantEqual(t, "error", json.Unmarshal(lines.Bytes(), &r), nil)
		counts[fmt.Sprint(r.Transport, " ", r.Group, " ", r.Error == "")]++
	}
	WantEqual(t, "reports", fmt.Sprint(counts), "map[quic SecP384r1MLKEM1024 true:2 tcp  false:1 tcp SecP384r1MLKEM1024 true:2]")
}

func TestGODEBUGTurnsGroupsOff(t *testing.T) {
	needAll(t)
	t.Setenv("GODEBUG", "tlsmlkem=0")
	client, server := configs(ecdsaPKI())
	c, _ := connect(t, tls.Client, client, tls.Server, server)
	WantEqual(t, "outcome", [2]any{c.CurveID, c.report().WhyClassical}, [2]any{tls.X25519, report.DisabledByGODEBUG})

	client.CurvePreferences = []tls.CurveID{tls.X25519MLKEM768, tls.X25519}
	server.CurvePreferences = client.CurvePreferences
	c, _ = connect(t, tls.Client, client, tls.Server, server)
	want, _ := connect(t, stockClient, client, stockServer, server)
	WantEqual(t, "the group, if it is named", c.CurveID, want.CurveID)
}

func TestLeftToCryptoTLS(t *testing.T) {
	for _, variable := range []string{"HYBRIDTLS=off", "GODEBUG=fips140=on"} {
		t.Run(variable, func(t *testing.T) {
			if inProcessWith(t, variable) {
				client, server := configs(ecdsaPKI())
				c, s := connect(t, tls.Client, client, tls.Server, server)
				q := tryQUIC(t, client, server)
				WantEqual(t, "outcome", [4]any{c.report().Engine, s.report().Engine, q.report().Engine, q.err}, [4]any{"", "", "", nil})
			}
		})
	}
}

// A side that trusts the system's roots offers Falcon only if one of them could need it.
func TestSystemRoots(t *testing.T) {
	needAll(t)
	dir, h := t.TempDir(), falconPKI()
	key := Must(certpath.Builtin().EncodePrivateKey(h.Server.PrivateKey.(crypto.Signer), nil))
	PutFile(filepath.Join(dir, "root.pem"), format.EncodeCertificates(h.Root.Certificate...))
	PutFile(filepath.Join(dir, "server"), append(format.EncodeCertificates(h.Server.Certificate...), key...))
	offersFalcon := func(c end) bool { return slices.Contains(c.report().OfferedSignatures, "falcon512") }
	if !inProcessWith(t, "SSL_CERT_FILE="+filepath.Join(dir, "root.pem"), "SSL_CERT_DIR="+t.TempDir()) {
		client, server := configs(ecdsaPKI())
		client.RootCAs = nil
		c, _ := try(tls.Client, client, tls.Server, server)
		WantEqual(t, "offers Falcon to public servers", offersFalcon(c), false)
		return
	}
	name := filepath.Join(filepath.Dir(os.Getenv("SSL_CERT_FILE")), "server")
	server := &tls.Config{Certificates: []tls.Certificate{Must(tls.LoadX509KeyPair(name, name))}}
	c, _ := connect(t, tls.Client, &tls.Config{ServerName: "localhost"}, tls.Server, server)
	WantEqual(t, "offers Falcon, and post-quantum", [2]bool{offersFalcon(c), c.report().PostQuantumAuthentication}, [2]bool{true, true})
}

func TestOptionsOfAConfig(t *testing.T) {
	needAll(t)
	client, server := configs(falconPKI())
	var seen []report.Report
	strict := Must(tlsext.ServerConfig(server, tlsext.WithPolicy(tlsext.RequireAll), tlsext.WithObserver(func(r report.Report) { seen = append(seen, r) })))
	connect(t, tls.Client, client, tls.Server, strict.Clone())
	client.CurvePreferences = []tls.CurveID{tls.X25519}
	try(tls.Client, client, tls.Server, strict)
	if len(seen) != 2 || !seen[0].PostQuantumAuthentication || !errors.Is(seen[1].Err, tlsext.ErrPolicy) {
		t.Errorf("the reports are %+v", seen)
	}
}
