package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// Each WORD must be what LLVM makes of the mnemonic beside it. The fields' kernels
// run without a test of the CPU, so they may need no more than ARMv6.
func TestEncodings(t *testing.T) {
	const assembler = "llvm-mc-19"
	if _, err := exec.LookPath(assembler); err != nil && os.Getenv("HYBRIDTLS_ARM") == "" {
		t.Skip(err)
	}
	for pkg := range outputs {
		source, err := os.ReadFile(root + pkg + "/kernels_arm.s")
		if err != nil {
			t.Fatal(err)
		}
		if reserved := regexp.MustCompile(`\bR1[05]\b`).Find(source); reserved != nil {
			t.Errorf("%s uses %s", pkg, reserved)
		}
		listing := ".arch armv7-a\n.fpu neon\n"
		if regexp.MustCompile(`x25519|x448|sike`).MatchString(pkg) {
			listing = ".arch armv6\n"
		}
		words := regexp.MustCompile(`WORD \$(\w+) // (.*)`).FindAllStringSubmatch(string(source), -1)
		lines := []string{listing}
		for _, word := range words {
			lines = append(lines, word[2])
		}
		cmd := exec.Command(assembler, "-triple=arm", "-show-encoding")
		cmd.Stdin = strings.NewReader(strings.Join(lines, "\n"))
		out, err := cmd.CombinedOutput()
		encodings := regexp.MustCompile(`encoding: (.*)`).FindAllSubmatch(out, -1)
		if err != nil || len(encodings) != len(words) || len(words) == 0 {
			t.Fatalf("%s has %d words: %v\n%.2000s", pkg, len(words), err, out)
		}
		for i, word := range words {
			var b [4]byte
			fmt.Sscanf(string(encodings[i][1]), "[%v,%v,%v,%v]", &b[0], &b[1], &b[2], &b[3])
			if want := fmt.Sprintf("%#08x", binary.LittleEndian.Uint32(b[:])); word[1] != want {
				t.Errorf("%s: %s, but LLVM gives %s", pkg, word[0], want)
			}
		}
	}
}
