package tlsext_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/tlsext"
)

// The load tests run on loopback, with crypto/tls clients in a second process.
// HYBRIDTLS_LOAD=1 gives them their full size.
func loadSizes() (connections []int, handshakes int) {
	if os.Getenv("HYBRIDTLS_LOAD") != "" {
		return []int{1000, 10_000}, 100_000
	}
	return []int{200}, 500
}

// TestLoadClients is that second process.
func TestLoadClients(t *testing.T) {
	var mode, addr string
	var n int
	if _, err := fmt.Sscan(os.Getenv("HYBRIDTLS_LOAD_CLIENTS"), &mode, &addr, &n); err != nil {
		t.Skip("started by the load tests")
	}
	config := &tls.Config{InsecureSkipVerify: true}
	capture := &tap{Conn: refusing{}}
	tls.Client(capture, config).Handshake()
	hello := capture.written

	held := make([]net.Conn, n)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				raw := Must(net.Dial("tcp", addr)).(*net.TCPConn)
				raw.SetDeadline(time.Now().Add(patience))
				switch mode {
				case "open":
					held[i] = Must(traffic(tls.Client(raw, config), 32<<10))
				case "stalled": // half of them within the hello, and half after it
					held[i] = raw
					Must(raw.Write(hello[:len(hello)>>(i%2)]))
					if i%2 == 0 {
						Must(raw.Read(make([]byte, 1)))
					}
				case "faulty":
					misbehave(raw, config, hello, i)
				}
			}
		})
	}
	workers.Wait()
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive(held)
}

type refusing struct{ net.Conn }

func (refusing) Write([]byte) (int, error) { return 0, net.ErrClosed }

func traffic(conn net.Conn, size int) (net.Conn, error) {
	data := make([]byte, size)
	if _, err := conn.Write(data); err != nil {
		return nil, err
	}
	_, err := io.ReadFull(conn, data)
	return conn, err
}

// misbehave makes one connection, of which three in ten go wrong.
func misbehave(raw *net.TCPConn, config *tls.Config, hello []byte, i int) {
	defer raw.Close()
	raw.SetLinger(0) // a reset, which also spares the machine's ports
	switch i % 10 {
	case 0:
		raw.Write(hello)
	case 1:
		raw.Write(hello[:i%len(hello)])
		raw.CloseWrite()
	case 2:
		Must(traffic(tls.Client(raw, config), 100))
		raw.Write([]byte{23, 3, 3, 1, 0, 0})
	case 3:
		Must(traffic(tls.Client(&chopper{raw, func(b []byte) [][]byte { return [][]byte{b[:1], b[1:700], b[700:]} }}, config), 100))
	default:
		if i%1000 == 4 {
			time.Sleep(100 * time.Millisecond)
		}
		Must(traffic(tls.Client(raw, config), 100))
	}
}

type usage struct{ heap, goroutines, files int }

func measure() usage {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	files, _ := os.ReadDir("/proc/self/fd")
	return usage{int(stats.HeapAlloc), runtime.NumGoroutine(), len(files)}
}

// underLoad returns the heap that each connection holds once the clients are
// ready, and checks that nothing is left when they have gone.
func underLoad(t *testing.T, std bool, mode string, n int) (heap int) {
	_, server := sides(ecdsaPKI())
	server.std = std
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	var accepted atomic.Int64
	go func() {
		for raw, err := listener.Accept(); err == nil; raw, err = listener.Accept() {
			accepted.Add(1)
			go func() {
				conn := server.wrap(raw, false)
				defer conn.Close()
				io.CopyBuffer(struct{ io.Writer }{conn}, conn, make([]byte, 512))
			}()
		}
	}()
	before, started := measure(), time.Now()
	cmd := exec.Command(os.Args[0], "-test.run=^TestLoadClients$", "-test.timeout=20m")
	cmd.Env = append(os.Environ(), fmt.Sprint("HYBRIDTLS_LOAD_CLIENTS=", mode, " ", listener.Addr(), " ", n))
	stdin := Must(cmd.StdinPipe())
	clients := testenv.Start(t, cmd)
	for clients.Output() == "" {
		time.Sleep(10 * time.Millisecond)
	}
	clients.Await("^ready")
	took := time.Since(started)
	heap = (measure().heap - before.heap) / n
	stdin.Close()
	clients.Status()

	// The runtime keeps the descriptor of each goroutine that it has had at once.
	slack := 256 << 10
	if mode != "faulty" {
		slack += 600 * n
	}
	after := measure()
	for deadline := time.Now().Add(patience); after.goroutines > before.goroutines || after.files > before.files || after.heap > before.heap+slack; after = measure() {
		if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
			t.Fatalf("%s: from %+v to %+v", mode, before, after)
		}
	}
	t.Logf("crypto/tls %-5v %6d %-7s %4d µs and %5d bytes each; %d accepted; heap afterwards %+d", std, n, mode, took.Microseconds()/int64(n), heap, accepted.Load(), after.heap-before.heap)
	return heap
}

func TestLoad(t *testing.T) {
	if testing.Short() {
		t.Skip("starts processes")
	}
	counts, handshakes := loadSizes()
	underLoad(t, false, "open", counts[0]) // pays for what a process makes once, which would count against whoever is first
	for _, mode := range []string{"open", "stalled"} {
		first := 0
		for _, n := range counts {
			ours, theirs := underLoad(t, false, mode, n), underLoad(t, true, mode, n)
			if first == 0 {
				first = ours
			}
			if ours > first*3/2 || mode == "open" && ours > theirs/2 {
				t.Errorf("each of %d %s connections holds %d bytes, beside %d for fewer and %d in crypto/tls", n, mode, ours, first, theirs)
			}
		}
	}
	underLoad(t, false, "faulty", handshakes)
	underLoad(t, true, "faulty", handshakes)
}

func allocated(do func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// inflated returns sides whose chain and hello are about scale times the usual.
func inflated(scale int) (client, server *side) {
	client, server = sides(falconPKI())
	server.Certificates[0] = bulkyLeaf(x509.ExtKeyUsageServerAuth, (scale-1)*4000)
	for i := range (scale - 1) * 6 {
		client.NextProtos = append(client.NextProtos, fmt.Sprint(i, strings.Repeat("x", 250)))
	}
	return client, server
}

func TestMemoryIsLinearInTheHandshake(t *testing.T) {
	var cost [2]int
	for i, scale := range []int{1, 10} {
		client, server := inflated(scale)
		connect(t, client, server)
		cost[i] = allocated(func() {
			for range 5 {
				connect(t, client, server)
			}
		})
	}
	if cost[1] > 10*cost[0] {
		t.Errorf("ten times the chain and hello allocate %d bytes, from %d", cost[1], cost[0])
	}
}

// The peer sends a length and then nothing, so an answer shows that none of the body was waited for.
func TestLimitsAreRefusedFromTheLength(t *testing.T) {
	_, server := sides(ecdsaPKI())
	for want, opening := range map[string]string{
		"16777215 bytes, over the limit of 65536": "\x16\x03\x01\x00\x04\x01\xff\xff\xff",
		"65535 bytes, over the limit of 16640":    "\x16\x03\x01\xff\xff",
	} {
		rawClient, rawServer := socketPair(t)
		Must(io.WriteString(rawClient, opening))
		if size := allocated(func() { WantError(t, tlsext.Server(rawServer, server.Config).Handshake(), want) }); size > 64<<10 {
			t.Errorf("refusing allocated %d bytes", size)
		}
	}
}

// BenchmarkInflated shows how time grows with the chain and the hello.
func BenchmarkInflated(b *testing.B) {
	for _, scale := range []int{1, 10} {
		b.Run(fmt.Sprint(scale), func(b *testing.B) {
			client, server := inflated(scale)
			link := newLink()
			for b.Loop() {
				link.handshake(b, client, server)
			}
		})
	}
}
