package interop

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/quic-go/quic-go/http3"

	"github.com/hybridtls/hybridtls/httpext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/sig"
)

func TestCurl(t *testing.T) {
	curl := findPeer(t, "HYBRIDTLS_CURL", "curl")
	if !regexp.MustCompile(`OpenSSL/(3\.([5-9]|\d\d)|[4-9])`).MatchString(output(t, exec.Command(curl, "--version"))) {
		missingPeer(t, "%s has no ML-KEM; set HYBRIDTLS_CURL", curl)
	}
	p := newPKI(t, sig.ECDSAP256())
	_, addr := startServe(t, p, "--client-ca", p.file("root.pem"))
	for flags, want := range map[string]string{
		"--http2":       `"group":"X25519MLKEM768"`,
		"--http1.1":     `"alpn":"http/1.1"`,
		"--tls-max 1.2": `"why_classical":"peer_tls12"`,
	} {
		args := append(strings.Fields(flags), "-sS", "--noproxy", "*", "--cacert", p.file("root.pem"), "--cert", p.file("client.pem"), "--key", p.file("client.key"), "https://"+addr)
		WantText(t, output(t, exec.Command(curl, args...)), want, `"peer_subject":"CN=client"`)
	}
}

const nginxConfig = `daemon off; master_process off; error_log stderr; pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen %s ssl http2;
		ssl_protocols %s;
		ssl_ecdh_curve X25519:prime256v1;
		ssl_certificate server.pem; ssl_certificate_key server.key;
		return 200 "$server_protocol $ssl_protocol";
	}
}`

func TestNginx(t *testing.T) {
	nginx := findPeer(t, "HYBRIDTLS_NGINX", "nginx")
	for version, advice := range map[string]string{"TLSv1.3": "Enable X25519MLKEM768", "TLSv1.2": "Enable TLS 1.3"} {
		p, addr := newPKI(t, sig.ECDSAP256()), freeAddr()
		PutFile(p.file("nginx.conf"), fmt.Appendf(nil, nginxConfig, addr, version))
		peer := testenv.Start(t, exec.Command(nginx, "-p", p.dir, "-c", p.file("nginx.conf")))
		awaitPort(t, peer, addr)
		probe := testenv.Start(t, hybridtls(t, "probe", addr, "--json", "--ca", p.file("root.pem")))
		WantEqual(t, "status of probe", probe.Status(), 1)
		WantText(t, probe.Output(), `"verdict":"classical"`, `"group":"x25519"`, `"trusted":true`, advice)

		client, _ := p.configs()
		response := Must(httpext.NewTransport(client).RoundTrip(Must(http.NewRequest("GET", "https://"+addr, nil))))
		WantEqual(t, "page", string(Must(io.ReadAll(response.Body))), "HTTP/2.0 "+version)
	}
}

// This test's own build is plain, so its quic-go is stock, and the command's is hooked.
func TestStockQUICGo(t *testing.T) {
	p := newPKI(t, sig.ECDSAP256())
	client, server := p.configs()
	_, addr := startServe(t, p, "--quic", "--client-ca", p.file("root.pem"))
	transport := &http3.Transport{TLSClientConfig: client}
	defer transport.Close()
	response := Must(transport.RoundTrip(Must(http.NewRequest("GET", "https://"+addr, nil))))
	WantText(t, string(Must(io.ReadAll(response.Body))), `"transport":"quic"`, `"engine":"hybridtls"`, `"group":"X25519MLKEM768"`)

	socket := Must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer socket.Close()
	stock := &http3.Server{TLSConfig: server, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "stock saw ", r.TLS.CurveID, " ", r.TLS.DidResume)
	})}
	go stock.Serve(socket)
	defer stock.Close()
	connect := hybridtls(t, "connect", socket.LocalAddr().String(), "--quic", "--reconnect",
		"--ca", p.file("root.pem"), "--cert", p.file("client.pem"), "--key", p.file("client.key"))
	WantText(t, output(t, connect), "stock saw X25519MLKEM768 true")
}
