package tunnel

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"
)

var scripts = flag.Int("scripts", 120, "how many seeds TestModel runs")

// A role is what one side does with its connection.
type role struct {
	steps     []step
	halfClose bool
	last      string        // "drain" to read to the end and then close, "close" or "reset"
	readAfter time.Duration // or never, if negative
}

type step struct {
	write int
	pause time.Duration
}

func (r role) total() (n int) {
	for _, s := range r.steps {
		n += s.write
	}
	return n
}

// surelyBuffered is an amount that a socket takes without its reader's help.
const surelyBuffered = 16 << 10

// stream is what each side sends a prefix of.
var stream = sync.OnceValue(func() []byte {
	data := make([]byte, 4<<20)
	rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

func newScript(seed uint64) (script [2]role) {
	random := rand.New(rand.NewPCG(seed, 0))
	delay := func() time.Duration { return time.Duration(random.IntN(2)*random.IntN(30)) * time.Millisecond }
	for i := range script {
		r := role{halfClose: random.IntN(2) == 0, last: []string{"drain", "drain", "close", "reset"}[random.IntN(4)], readAfter: delay()}
		sizes := []int{1, 200, smallBuffer, 4000, 100_000, 1 << 20}
		if r.last != "drain" && random.IntN(2) == 0 {
			r.readAfter, sizes = -1, sizes[:4] // two sides that only write must not block each other
		}
		for range random.IntN(5) {
			r.steps = append(r.steps, step{sizes[random.IntN(len(sizes))], delay()})
		}
		script[i] = r
	}
	if script[0].last == "drain" && script[1].last == "drain" {
		script[random.IntN(2)].halfClose = true
	}
	return script
}

// A view is what one side saw.
type view struct {
	sent, received int
	garbled, stuck bool
	clean          bool // the peer's stream ended, and not by a reset
}

func (r role) play(conn halfCloser) (v view) {
	var readErr, writeErr error
	var reader sync.WaitGroup
	if r.readAfter >= 0 {
		reader.Go(func() {
			time.Sleep(r.readAfter)
			for buf := make([]byte, 64<<10); readErr == nil; {
				var n int
				n, readErr = conn.Read(buf)
				v.garbled = v.garbled || !bytes.HasPrefix(stream()[v.received:], buf[:n])
				v.received += n
			}
		})
	}
	for _, s := range r.steps {
		var n int
		n, writeErr = conn.Write(stream()[v.sent:][:s.write])
		if v.sent += n; writeErr != nil {
			break
		}
		time.Sleep(s.pause)
	}
	if r.halfClose {
		conn.CloseWrite()
	}
	switch r.last {
	case "drain":
		reader.Wait()
	case "reset":
		reset(conn)
	}
	conn.Close()
	reader.Wait()
	v.clean = readErr == io.EOF && !errors.Is(writeErr, syscall.ECONNRESET) // a write may have taken the reset
	v.stuck = os.IsTimeout(readErr) || os.IsTimeout(writeErr)
	return v
}

// run plays a script with one side starting late, and checks what holds on every route.
func run(r *rig, addr net.Addr, script [2]role, late int) (views [2]view, err error) {
	client, backend := r.pair(addr)
	var sides sync.WaitGroup
	for i, conn := range []halfCloser{client, backend} {
		sides.Go(func() {
			if i == late {
				time.Sleep(50 * time.Millisecond)
			}
			views[i] = script[i].play(conn)
		})
	}
	sides.Wait()
	for i, v := range views {
		peer, sent := script[1-i], views[1-i].sent
		switch {
		case v.stuck:
			err = fmt.Errorf("side %d never learnt of the end", i)
		case v.garbled || v.received > sent:
			err = fmt.Errorf("side %d received bytes that were not sent", i)
		case v.clean && (v.received < sent || peer.last == "reset" && !peer.halfClose):
			err = fmt.Errorf("side %d took %d of %d bytes for a whole stream", i, v.received, sent)
		}
	}
	return views, err
}

// owed returns what a direct connection always gives each side that reads to the end.
func owed(r *rig, script [2]role) (least [2]view, err error) {
	for i := range least {
		if script[i].last == "drain" {
			least[i] = view{received: len(stream()), clean: true}
		}
	}
	for _, late := range []int{neither, clientSide, serverSide} {
		views, err := run(r, r.backend.Addr(), script, late)
		if err != nil {
			return least, err
		}
		for i, v := range views {
			least[i].received, least[i].clean = min(least[i].received, v.received), least[i].clean && v.clean
		}
	}
	// A reset, or a close that meets data, drops what the sender's kernel still has.
	// Three runs can all win that race, so only what does not depend on it is owed.
	for i := range least {
		if peer := script[1-i]; peer.last == "reset" || peer.last == "close" && script[i].total() > 0 {
			least[i].received = min(least[i].received, surelyBuffered)
			least[i].clean = least[i].clean && peer.halfClose && peer.total() <= surelyBuffered
		}
	}
	return least, nil
}

// TestModel holds both kinds of tunnel to a direct connection, on random scripts.
func TestModel(t *testing.T) {
	needLinux(t)
	direct, tunnels := newRig(t, false), make(map[*rig]*node)
	for _, overQUIC := range []bool{false, true} {
		r := newRig(t, overQUIC).start()
		tunnels[r] = r.near(r.leaf("client"))
	}
	check := func(seed uint64) {
		script := newScript(seed)
		least, err := owed(direct, script)
		if err != nil {
			t.Errorf("seed %d, direct: %v\n%+v", seed, err, script)
			return
		}
		for r, near := range tunnels {
			views, err := run(r, near.addr, script, neither)
			for i, v := range views {
				if v.received < least[i].received || least[i].clean && !v.clean {
					err = fmt.Errorf("side %d saw %+v, and a direct connection always gives %+v", i, v, least[i])
				}
			}
			if err != nil {
				t.Errorf("seed %d, QUIC %v: %v\n%+v", seed, r.quic, err, script)
			}
		}
	}
	const workers = 16
	var running sync.WaitGroup
	for first := range workers {
		running.Go(func() {
			for seed := first; seed < *scripts; seed += workers {
				check(uint64(seed))
			}
		})
	}
	running.Wait()
	for r, near := range tunnels {
		near.awaitEmpty()
		r.far.awaitEmpty()
	}
}
