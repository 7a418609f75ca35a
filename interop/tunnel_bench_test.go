package interop

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// The cipher is ours, and stunnel's default key exchange is X25519.
const stunnelConfig = `foreground = quiet
debug = warning
pid =
[tunnel]
client = %s
accept = %s
connect = %s
cert = %s
key = %s
CAfile = %s
verifyChain = yes
ciphersuites = TLS_AES_128_GCM_SHA256
`

func startStunnel(b *testing.B, p filePKI, role, to string) string {
	addr := freeAddr()
	config := fmt.Appendf(nil, stunnelConfig, map[string]string{"client": "yes", "server": "no"}[role], addr, to, p.file(role+".pem"), p.file(role+".key"), p.file("root.pem"))
	PutFile(p.file(role+".conf"), config)
	awaitPort(b, testenv.Start(b, exec.Command(findPeer(b, "HYBRIDTLS_STUNNEL", "stunnel"), p.file(role+".conf"))), addr)
	return addr
}

// startBare starts both ends of a tunnel that is nothing but quic-go.
func startBare(b *testing.B, p filePKI, sink string) (far *testenv.Process, near string) {
	program := p.file("barequic")
	testenv.Go(b, ".", "build", "-o", program, "./barequic")
	const listening = `listening on (\S+)\n`
	far = testenv.Start(b, exec.Command(program, "server", p.file(""), sink))
	return far, testenv.Start(b, exec.Command(program, "client", p.file(""), far.Await(listening))).Await(listening)
}

// startSink answers the first byte of each connection, and closes after the client's end.
func startSink(b *testing.B) string {
	buffers := sync.Pool{New: func() any { return new([256 << 10]byte) }}
	return AcceptAll(b, Loopback(b), func(conn net.Conn) {
		io.CopyN(conn, struct{ io.Reader }{conn}, 1)
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			buf := buffers.Get().(*[256 << 10]byte)
			defer buffers.Put(buf)
			for err == nil {
				_, err = conn.Read(buf[:])
			}
		}
	})
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func greet(conn net.Conn) halfCloser {
	Must(conn.Write([]byte{1}))
	Must(conn.Read(make([]byte, 1)))
	return conn.(halfCloser)
}

func hangUp(conn halfCloser) {
	conn.CloseWrite()
	Must(io.Copy(io.Discard, conn))
	conn.Close()
}

const turn = 500 * time.Millisecond

// rate returns how many units of work a second the workers do in one turn.
func rate(workers int, work func(until time.Time) int) float64 {
	var total atomic.Int64
	var running sync.WaitGroup
	start := time.Now()
	for range workers {
		running.Go(func() { total.Add(int64(work(start.Add(turn)))) })
	}
	running.Wait()
	return float64(total.Load()) / time.Since(start).Seconds()
}

func upload(dial func() net.Conn) float64 {
	return rate(1, func(until time.Time) (megabytes int) {
		conn, megabyte := greet(dial()), make([]byte, 1e6)
		defer hangUp(conn)
		for ; time.Now().Before(until); megabytes++ {
			Must(conn.Write(megabyte))
		}
		return megabytes
	})
}

func reconnect(dial func() net.Conn) float64 {
	return rate(4, func(until time.Time) (connections int) {
		for ; time.Now().Before(until); connections++ {
			hangUp(greet(dial()))
		}
		return connections
	})
}

// BenchmarkTunnel gives our tunnel and stunnel, or bare quic-go, turns, and reports the medians. A ratio above 1 is in our favour.
func BenchmarkTunnel(b *testing.B) {
	p, sink := newPKI(b, sig.ECDSAP256()), startSink(b)
	ours := func(flags ...string) (near, far string) {
		_, far = startListener(b, p.flags("server"), append(flags, "serve", "--forward", sink)...)
		_, near = startListener(b, p.flags("client"), append(flags, "connect", far)...)
		return near, far
	}
	hybridNear, hybridFar := ours("--quic=false")
	classicalNear, _ := ours("--groups=x25519")
	quicNear, _ := ours("--quic=true")
	_, bareNear := startBare(b, p, sink)
	theirFar := startStunnel(b, p, "server", sink)
	theirNear := startStunnel(b, p, "client", theirFar)

	plain := func(addr string) func() net.Conn { return func() net.Conn { return Must(net.Dial("tcp", addr)) } }
	config, _ := p.configs()
	full := func(addr string) func() net.Conn {
		return func() net.Conn { return Must(tlsext.Dial("tcp", addr, config)) }
	}
	sample := Must(tlsext.Dial("tcp", theirFar, config))
	if r := sample.Report(); r.Group != "x25519" || r.Retried {
		b.Fatalf("stunnel is at a disadvantage: %+v", r)
	}
	sample.Close()
	for _, row := range []struct {
		name, unit   string
		measure      func(func() net.Conn) float64
		ours, theirs func() net.Conn
	}{
		{"throughput", "MB/s", upload, plain(hybridNear), plain(theirNear)},
		{"connections", "conns/s", reconnect, plain(hybridNear), plain(theirNear)},
		{"connections-x25519", "conns/s", reconnect, plain(classicalNear), plain(theirNear)},
		{"full-handshakes", "conns/s", reconnect, full(hybridFar), full(theirFar)},
		{"quic-throughput", "MB/s", upload, plain(quicNear), plain(theirNear)},
		{"quic-throughput-beside-quic-go", "MB/s", upload, plain(quicNear), plain(bareNear)},
		{"quic-connections", "conns/s", reconnect, plain(quicNear), plain(theirNear)},
	} {
		b.Run(row.name, func(b *testing.B) {
			var ours, theirs, ratios []float64
			for b.Loop() {
				a, b := row.measure(row.ours), row.measure(row.theirs)
				ours, theirs, ratios = append(ours, a), append(theirs, b), append(ratios, a/b)
			}
			for unit, values := range map[string][]float64{"our-" + row.unit: ours, "their-" + row.unit: theirs, "ratio": ratios} {
				slices.Sort(values)
				b.ReportMetric(values[len(values)/2], unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkIdleTunnels reports the far end's resident memory for each of 10,000
// idle tunnels, and fails if it keeps a descriptor or a goroutine after them.
// The far end needs two descriptors for each, and HYBRIDTLS_TUNNELS sets another number.
func BenchmarkIdleTunnels(b *testing.B) {
	count := 10_000
	if text := os.Getenv("HYBRIDTLS_TUNNELS"); text != "" {
		count = Must(strconv.Atoi(text))
	}
	p, sink := newPKI(b, sig.ECDSAP256()), startSink(b)
	b.Run("quic-go", func(b *testing.B) {
		far, near := startBare(b, p, sink)
		resident := func() float64 {
			return float64(os.Getpagesize()) * Must(strconv.ParseFloat(strings.Fields(string(Must(os.ReadFile(fmt.Sprint("/proc/", far.Process.Pid, "/statm")))))[1], 64))
		}
		for memory := resident(); b.Loop(); {
			conns := make([]halfCloser, count)
			for i := range conns {
				conns[i] = greet(Must(net.Dial("tcp", near)))
			}
			b.ReportMetric((resident()-memory)/float64(count)/1000, "kB/tunnel")
			for _, conn := range conns {
				hangUp(conn)
			}
		}
		b.ReportMetric(0, "ns/op")
	})
	for _, transport := range []string{"tcp", "quic"} {
		b.Run(transport, func(b *testing.B) {
			flag := fmt.Sprint("--quic=", transport == "quic")
			far, farAddr := startListener(b, p.flags("server"), "serve", flag, "--forward", sink, "--status", "127.0.0.1:0")
			_, near := startListener(b, p.flags("client"), "connect", flag, farAddr)
			status := far.Await(`status on (\S+)\n`)
			metric := func(name string) float64 {
				response := Must(http.Get("http://" + status + "/metrics"))
				defer response.Body.Close()
				line := regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindSubmatch(Must(io.ReadAll(response.Body)))
				return Must(strconv.ParseFloat(string(line[1]), 64))
			}
			memory, descriptors, goroutines := metric("process_resident_memory_bytes"), metric("process_open_fds"), metric("go_goroutines")
			for b.Loop() {
				conns := make([]halfCloser, count)
				for i := range conns {
					conns[i] = greet(Must(net.Dial("tcp", near)))
				}
				b.ReportMetric((metric("process_resident_memory_bytes")-memory)/float64(count)/1000, "kB/tunnel")
				for _, conn := range conns {
					hangUp(conn)
				}
				for start := time.Now(); metric("process_open_fds") > descriptors || metric("go_goroutines") > goroutines; time.Sleep(100 * time.Millisecond) {
					if time.Since(start) > time.Minute {
						b.Fatalf("%v descriptors and %v goroutines are left", metric("process_open_fds")-descriptors, metric("go_goroutines")-goroutines)
					}
				}
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
