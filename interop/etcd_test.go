package interop

import (
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/httpext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// The JSON API is a gateway that calls etcd's own gRPC port, and verifies nothing there.
func TestUnmodifiedEtcd(t *testing.T) {
	scheme := mldsa.MLDSA65()
	postQuantum, classical := newSites(t, scheme)
	postQuantum.issuePeer()
	rules := postQuantum.withRules(`
		policy = "require-all"

		[[rule]]
		name = "cluster"
		roots = ["root.pem"]`)
	url := "https://" + freeAddr()
	etcd := startUnmodified(t, postQuantum, rules, "server", "--data-dir", t.TempDir(), "--unsafe-no-fsync",
		"--listen-peer-urls", "http://127.0.0.1:0", "--listen-client-urls", url, "--advertise-client-urls", url,
		"--cert-file", "peer.pem", "--key-file", "peer.key", "--trusted-ca-file", "roots.pem", "--client-cert-auth")
	etcd.Await(`serving client traffic securely`)

	post := func(as filePKI, path, body string) (string, error) {
		client := http.Client{Timeout: time.Minute, Transport: httpext.NewTransport(&tls.Config{RootCAs: postQuantum.Roots, Certificates: []tls.Certificate{as.Client}})}
		defer client.CloseIdleConnections()
		response, err := client.Post(url+path, "application/json", strings.NewReader(body))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		return response.Status + " " + string(Must(io.ReadAll(response.Body))), nil
	}
	WantText(t, Must(post(postQuantum, "/v3/kv/put", `{"key": "Zm9v", "value": "YmFy"}`)), "200 OK")
	WantText(t, Must(post(postQuantum, "/v3/kv/range", `{"key": "Zm9v"}`)), "200 OK", `"value":"YmFy"`)
	etcd.wasPostQuantum(t, "client", 1, scheme)
	etcd.wasPostQuantum(t, "server", 3, scheme)
	judgedBy(t, etcd.reports(t, "client", 1)[0], "cluster", "require-all")

	before := len(etcd.reports(t, "server", 3))
	if answer, err := post(classical, "/v3/kv/range", `{"key": "Zm9v"}`); err == nil {
		t.Errorf("a classical client was told %s", answer)
	}
	refused(t, etcd.reports(t, "server", before+1)[before])
}
