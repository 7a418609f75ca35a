package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// Each WORD must be what LLVM makes of the mnemonic beside it. Only the kernels
// that are chosen at run time may need more than ARMv8.0.
func TestEncodings(t *testing.T) {
	const assembler = "llvm-mc-19"
	if _, err := exec.LookPath(assembler); err != nil && os.Getenv("HYBRIDTLS_ARM64") == "" {
		t.Skip(err)
	}
	words := regexp.MustCompile(`WORD \$0x(..)(..)(..)(..) // (.*)`)
	encodings := regexp.MustCompile(`encoding: (\[.*\])`)
	checked := 0
	for pkg := range outputs {
		source, err := os.ReadFile(outputPath(pkg))
		if err != nil {
			t.Fatal(err)
		}
		if reserved := regexp.MustCompile(`\bR(18|2[7-9]|30)\b`).Find(source); reserved != nil {
			t.Errorf("%s uses %s", pkg, reserved)
		}
		var listing strings.Builder
		var want [][]string
		for kernel := range strings.SplitSeq(string(source), "TEXT ·") {
			if listing.WriteString(".arch armv8-a\n"); strings.HasPrefix(kernel, "permuteSHA3(") {
				listing.WriteString(".arch armv8.2-a+sha3\n")
			} else if strings.HasPrefix(kernel, "hashPMULL(") {
				listing.WriteString(".arch armv8-a+aes\n")
			}
			for _, word := range words.FindAllStringSubmatch(kernel, -1) {
				fmt.Fprintln(&listing, word[5])
				want = append(want, word)
			}
		}
		cmd := exec.Command(assembler, "-triple=aarch64", "-show-encoding")
		cmd.Stdin = strings.NewReader(listing.String())
		out, err := cmd.CombinedOutput()
		got := encodings.FindAllStringSubmatch(string(out), -1)
		if err != nil || len(got) != len(want) {
			t.Fatalf("%s: %v\n%.2000s", pkg, err, out)
		}
		for i, word := range want {
			if checked++; got[i][1] != fmt.Sprintf("[0x%s,0x%s,0x%s,0x%s]", word[4], word[3], word[2], word[1]) {
				t.Errorf("%s: %s, but LLVM gives %s", pkg, word[0], got[i][1])
			}
		}
	}
	if checked == 0 {
		t.Error("found no WORD")
	}
}

// The compiler fuses a product with a sum on arm64, unless a conversion rounds it first.
// That changes a last bit, which Falcon's known answers would seldom show.
func TestFalconFusesNothing(t *testing.T) {
	if os.Getenv("HYBRIDTLS_ARM64") == "" {
		t.Skip("set HYBRIDTLS_ARM64=count to compile for arm64")
	}
	cmd := exec.Command("go", "build", "-C", "../../..", "-gcflags=-S", "./sig/falcon/...")
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64")
	listing, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(listing), "\tFMULD\t") {
		t.Fatalf("%v lists no product: %v\n%.2000s", cmd.Args, err, listing)
	}
	for _, fused := range regexp.MustCompile(`\(.*\)\tFN?M(ADD|SUB)[SD]\t.*`).FindAll(listing, -1) {
		t.Errorf("%s", fused)
	}
}
