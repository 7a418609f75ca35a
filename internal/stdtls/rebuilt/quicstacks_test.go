package rebuilt_test

import (
	"crypto"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

// A rebuilt program keeps its own QUIC library. Older ones need a ticket for every
// client, and hear only of the errors that HandleData returns.
func TestQUICLibraries(t *testing.T) {
	testenv.NeedAllBuilds(t)
	tool := strings.TrimSpace(testenv.Go(t, ".", "tool", "-n", "hybridgo"))
	newest := strings.TrimSpace(testenv.Go(t, ".", "list", "-m", "-f", "{{.Version}}", "github.com/quic-go/quic-go"))
	xNet := strings.TrimSpace(testenv.Go(t, ".", "list", "-m", "-f", "{{.Path}}@{{.Version}}", "golang.org/x/net"))
	pair := falconPKI().Server // which only the engine could serve
	text := append(format.EncodeCertificates(pair.Certificate...), Must(certpath.Builtin().EncodePrivateKey(pair.PrivateKey.(crypto.Signer), nil))...)
	t.Setenv("GOWORK", "off")
	const oldestThatBuilds = "v0.37.4"
	for _, version := range []string{oldestThatBuilds, "v0.54.0", newest} {
		t.Run(version, func(t *testing.T) {
			dir := t.TempDir()
			Succeed(os.CopyFS(dir, os.DirFS("testdata/quicstacks")))
			PutFile(filepath.Join(dir, "pair.pem"), text)
			testenv.Go(t, dir, "mod", "init", "quicstacks")
			testenv.Go(t, dir, "mod", "edit", "-require", "github.com/quic-go/quic-go@"+version, "-require", xNet)
			run := exec.Command(tool, "run", "-all", "-mod=mod", ".", "pair.pem")
			run.Dir, run.Stderr = dir, t.Output()
			out, _ := run.Output()
			WantEqual(t, "the clients' lot", string(out), strings.Repeat("served served served refused ", 2))
		})
	}
}
