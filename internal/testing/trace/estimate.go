package trace

import (
	"bytes"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
)

var totalCycles = regexp.MustCompile(`Total Cycles: +(\d+)`)

// cycles gives the path to llvm-mca as straight code. That assumes that every branch
// is predicted and every load hits the cache, and that no load waits for a store.
// It skips the few atomic instructions that a model lacks. A short path is repeated,
// so that filling the pipeline does not count.
func (m machine) cycles(t *testing.T, p path, model string) int {
	text := new(bytes.Buffer)
	for _, b := range p {
		for _, word := range b.code {
			if m.isCall(word) {
				word = m.jump // llvm-mca would charge 100 cycles for an unknown callee
			}
			fmt.Fprintln(text, byte(word), byte(word>>8), byte(word>>16), byte(word>>24))
		}
	}
	repeats := 1 + 20_000/p.instructions()
	for _, command := range [][]string{
		{"llvm-mc-19", "-triple=" + m.triple, "-disassemble"},
		{"llvm-mca-19", "-mtriple=" + m.triple, "-all-views=false", "-summary-view", "-skip-unsupported-instructions=lack-sched",
			fmt.Sprint("-iterations=", repeats)},
	} {
		cmd := exec.Command(command[0], append(command[1:], "-mcpu="+model, "-mattr="+m.features)...)
		var out, complaints bytes.Buffer
		cmd.Stdin, cmd.Stdout, cmd.Stderr = text, &out, &complaints
		if err := cmd.Run(); err != nil || bytes.Contains(complaints.Bytes(), []byte("invalid")) {
			t.Fatalf("%v: %v\n%.1000s", cmd.Args, err, &complaints)
		}
		text = &out
	}
	match := totalCycles.FindSubmatch(text.Bytes())
	if match == nil {
		t.Fatalf("llvm-mca printed no total:\n%s", text)
	}
	total, _ := strconv.Atoi(string(match[1]))
	return total / repeats
}
