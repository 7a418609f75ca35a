//go:build linux

package main

import (
	"bufio"
	"cmp"
	"crypto"
	"crypto/x509"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// TestManualsUnit does with the manual's unit what systemd would.
func TestManualsUnit(t *testing.T) {
	manual := string(Must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "tunnel.md"))))
	setting := func(key string) string {
		return regexp.MustCompile(`(?m)^` + key + `=(.*)`).FindStringSubmatch(manual)[1]
	}
	dir, server, client := newPKI(t, "mldsa44")
	socket, state := Must(net.Listen("tcp", "127.0.0.1:0")).(*net.TCPListener), Must(net.ListenPacket("unixgram", filepath.Join(dir, "notify")))
	defer socket.Close()
	defer state.Close()
	cmd := exec.Command("sh", "-c", "LISTEN_PID=$$ exec "+strings.TrimPrefix(setting("ExecStart"), "/usr/local/bin/"))
	cmd.ExtraFiles = []*os.File{Must(socket.File())}
	cmd.Env = append(os.Environ(), "LISTEN_FDS=1", "NOTIFY_SOCKET="+state.LocalAddr().String(),
		"ARGS="+strings.Join(append(server, "--forward", startBackend(t).Addr().String()), " "))
	far := testenv.Start(t, cmd)
	hears := func(want string) {
		t.Helper()
		message := make([]byte, 200)
		state.SetDeadline(time.Now().Add(time.Minute))
		if n, _, err := state.ReadFrom(message); !strings.HasPrefix(string(message[:n]), want) {
			t.Fatalf("systemd hears %q and %v, not %q:\n%s", message[:n], err, want, far.Output())
		}
	}
	hears("READY=1")
	_, near := listen(t, append(client, socket.Addr().String())...)
	finishTalking(t, Must(greeted(near)))
	WantEqual(t, "the unit's way to reload", setting("Type"), "notify-reload")
	far.Process.Signal(syscall.SIGHUP)
	hears("RELOADING=1\nMONOTONIC_USEC=")
	hears("READY=1")
	far.Process.Signal(syscall.SIGTERM)
	hears("STOPPING=1")
	WantEqual(t, "status", far.Status(), 0)
}

// TestSoak runs for as long as HYBRIDTLS_SOAK says. An hour of its certificates and lists takes 20 seconds.
func TestSoak(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	t.Parallel()
	const hour, workers = 20 * time.Second, 2
	length := Must(time.ParseDuration(cmp.Or(os.Getenv("HYBRIDTLS_SOAK"), "9s")))
	dir, scheme := t.TempDir(), mldsa.MLDSA44()
	ca := testpki.CA("root", scheme, nil)
	replace := func(name string, content []byte) {
		os.WriteFile(filepath.Join(dir, "new"), content, 0o600)
		Succeed(os.Rename(filepath.Join(dir, "new"), filepath.Join(dir, name)))
	}
	renew := func() {
		for _, name := range []string{"server", "client"} {
			leaf := testpki.Leaf("localhost", scheme, ca, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(hour) })
			replace(name, append(pki.EncodeCertificates(leaf.Leaf.Raw), Must(pki.Builtin().EncodePrivateKey(leaf.PrivateKey.(crypto.Signer), nil))...))
		}
		replace("trust", append(pki.EncodeCertificates(ca.Leaf.Raw), format.EncodeCRLs(testpki.CRL(ca, hour))...))
	}
	renew()
	var stalled sync.RWMutex
	start := func(args ...string) (addr string, measure func(name string) float64) {
		cmd := exec.Command("hybridtls", append(args, "--listen", "127.0.0.1:0", "--status", "127.0.0.1:0", "--require", "all")...)
		log := bufio.NewScanner(Must(cmd.StderrPipe()))
		cmd.Dir = dir
		Succeed(cmd.Start())
		t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
		await := func(prefix string) string {
			for log.Scan() && !strings.HasPrefix(log.Text(), prefix) {
			}
			return strings.TrimPrefix(log.Text(), prefix)
		}
		addr, status := await("listening on "), await("status on ")
		go func() {
			for log.Scan() {
				stalled.RLock()
				stalled.RUnlock() //lint:ignore SA2001 To wait is the point.
			}
		}()
		return addr, func(name string) float64 {
			request := Must(http.NewRequest("GET", "http://"+status+"/metrics", nil))
			request.Header.Set("Accept-Encoding", "identity") // a compressor is a megabyte in a pool
			response := Must(http.DefaultClient.Do(request))
			defer response.Body.Close()
			return Must(strconv.ParseFloat(string(regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindSubmatch(Must(io.ReadAll(response.Body)))[1]), 64))
		}
	}
	far, farMeasure := start("serve", "--cert", "server", "--client-ca", "trust", "--forward", startBackend(t).Addr().String())
	near, nearMeasure := start("connect", far, "--servername", "localhost", "--cert", "client", "--ca", "trust")
	var carried atomic.Int64
	load := func(until time.Time) {
		var running sync.WaitGroup
		for range workers {
			running.Go(func() {
				for ; time.Now().Before(until); time.Sleep(5 * time.Millisecond) {
					conn, err := greeted(near)
					if err != nil {
						t.Errorf("after %d connections: %v", carried.Load(), err)
						return
					}
					finishTalking(t, conn)
					carried.Add(1)
				}
			})
		}
		running.Wait()
	}
	// What is live shows in the collector's goal, once that has run at rest and emptied the pools.
	// It is our requests that make it run. A look at the files takes a descriptor for a moment.
	snapshot := func() (all []float64) {
		load(time.Now().Add(time.Second))
		for _, measure := range []func(string) float64{farMeasure, nearMeasure} {
			for measure("hybridtls_connections_open") > 0 {
				time.Sleep(10 * time.Millisecond)
			}
			const collections = "go_gc_duration_seconds_count"
			descriptors, goal := math.Inf(1), math.Inf(1)
			for first, now := measure(collections), 0.0; now < first+4; now = measure(collections) {
				if now >= first+2 {
					descriptors, goal = min(descriptors, measure("process_open_fds")), min(goal, measure("go_memstats_next_gc_bytes"))
				}
			}
			all = append(all, descriptors, goal)
		}
		return all
	}
	before, open := snapshot(), Must(greeted(near))
	open.SetDeadline(time.Time{})
	for round, end := 0, time.Now().Add(length); time.Now().Before(end); round++ {
		switch renew(); round % 20 {
		case 0:
			stalled.Lock()
		case 15:
			stalled.Unlock()
		}
		load(time.Now().Add(hour / 4))
	}
	stalled.TryLock()
	stalled.Unlock()
	finishTalking(t, open)
	renew()
	after := snapshot()
	t.Logf("%d connections; descriptors and memory went from %.0f to %.0f; %v lines dropped", carried.Load(), before, after, farMeasure("hybridtls_log_lines_dropped_total"))
	const slack = 4 << 20
	for i := 0; i < len(before); i += 2 {
		if after[i] != before[i] || after[i+1] > before[i+1]+slack {
			t.Errorf("descriptors and memory went from %v to %v", before, after)
		}
	}
	WantEqual(t, "files were reloaded", farMeasure(`hybridtls_reloads_total\{result="done"\}`) > 0, true)
}
