package format

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
)

// A failingDisk loses power at one of its steps. A write that was not synced is then torn.
type failingDisk struct {
	cached, durable []byte
	steps           int // that succeed
}

var errPower = errors.New("no power")

func (d *failingDisk) step() error {
	if d.steps--; d.steps < 0 {
		return errPower
	}
	return nil
}

func (d *failingDisk) ReadAt(b []byte, at int64) (int, error) {
	return bytes.NewReader(d.cached).ReadAt(b, at)
}

func (d *failingDisk) WriteAt(b []byte, at int64) (int, error) {
	if err := d.step(); err != nil {
		return 0, err
	}
	copy(d.durable[at:], b[:len(recordMagic)+5])
	return copy(d.cached[at:], b), nil
}

func (d *failingDisk) Sync() error {
	err := d.step()
	if err == nil {
		copy(d.durable, d.cached)
	}
	return err
}

// Three updates in a row each lose power at any step, or at none. The state must
// stay readable, and never fall below one that was confirmed, even if a record then rots.
func TestPowerLostAtEachStep(t *testing.T) {
	var explore func(content []byte, confirmed byte, history string)
	explore = func(content []byte, confirmed byte, history string) {
		if state, _, _, err := readState(bytes.NewReader(content)); err != nil || state[0] < confirmed {
			t.Fatalf("after the steps %q the state is %v, with %d confirmed: %v", history, state, confirmed, err)
		}
		for _, at := range []int{0, len(content) / 2} {
			rotten := bytes.Clone(content)
			rotten[at] ^= 1
			if state, _, _, err := readState(bytes.NewReader(rotten)); err == nil && state[0] < confirmed {
				t.Fatalf("after the steps %q and damage the state is %v, with %d confirmed", history, state, confirmed)
			}
		}
		for steps := 0; len(history) < 3; steps++ {
			d := &failingDisk{bytes.Clone(content), bytes.Clone(content), steps}
			var next byte
			err := replaceState(d, place{7}, place{7}, func(state []byte) ([]byte, error) { next = state[0] + 1; return []byte{next}, nil })
			if err == nil {
				explore(d.durable, next, history+"-")
				return
			}
			explore(d.durable, confirmed, fmt.Sprint(history, steps))
		}
	}
	explore(bytes.Repeat(encodeRecord([]byte{0}, place{}), 2), 0, "")
}

func FuzzStateFile(f *testing.F) {
	f.Add(bytes.Repeat(encodeRecord([]byte("state"), place{7}), 2))
	f.Fuzz(func(t *testing.T, content []byte) {
		if state, bound, _, err := readState(bytes.NewReader(content)); err == nil && !bytes.Contains(content, encodeRecord(state, bound)) {
			t.Error("the state changed when written")
		}
	})
}
