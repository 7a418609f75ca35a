package falcon

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// fromBits packs a text of zeros and ones, and fills the last byte with zeros.
func fromBits(text string) []byte {
	text = strings.ReplaceAll(text, " ", "")
	b := make([]byte, (len(text)+7)/8)
	for i, c := range []byte(text) {
		b[i/8] |= (c - '0') << (7 - i%8)
	}
	return b
}

func TestCompression(t *testing.T) {
	for text, want := range map[string][]int16{
		"0 0000000 1  1 0000001 1":                {0, -1},
		"1 0000000 01  0 1111111 1":               {-128, 127},
		"0 1111111 0000000000000001  1 0000101 1": {2047, -5},
		"0 0000000 1  1 1111111 0000000000000001": {0, -2047},

		"1 0000000 1  0 0000001 1":                 nil, // negative zero
		"0 0000000 00000000000000001  0 0000001 1": nil, // 2048
		"0 0000001 1  1 0000000 00000000000000001": nil, // −2048
		"0 0000000 1  0 0000001 1 000001":          nil, // a fill bit
		"0 0000000 1  0 0000001 0000000":           nil, // no end to the unary part
		"0 0000000 1":                              nil,
		"":                                         nil,
	} {
		got := make([]int16, 2)
		rest, err := decompressVarTime(got, fromBits(text))
		if want == nil {
			if err == nil {
				t.Errorf("%q is accepted as %v", text, got)
			}
			continue
		}
		if err != nil || len(rest) > 0 || !slices.Equal(got, want) {
			t.Errorf("%q gives %v, %x, %v; want %v", text, got, rest, err, want)
		}
		if b, _ := compressVarTime(nil, want); !bytes.Equal(b, fromBits(text)) {
			t.Errorf("%v gives %08b, want %s", want, b, text)
		}
	}
	for _, c := range []int16{2048, -2048, -32768} {
		if _, ok := compressVarTime(nil, []int16{c}); ok {
			t.Errorf("%d is encoded", c)
		}
	}
}

func FuzzDecompress(f *testing.F) {
	f.Add(signWith(testKey(falcon512), 0)[1+nonceSize:][:40], uint8(20))
	f.Add(bytes.Repeat([]byte{0xFF, 0x00, 0x01}, 9), uint8(8))
	f.Fuzz(func(t *testing.T, b []byte, last uint8) {
		s2 := make([]int16, int(last)+1)
		if rest, err := decompressVarTime(s2, b); err == nil {
			if again, _ := compressVarTime(nil, s2); !bytes.Equal(append(again, rest...), b) {
				t.Errorf("%v has a second encoding", s2)
			}
		}
	})
}

func FuzzVerify(f *testing.F) {
	valid := map[*PublicKey][]byte{}
	for _, s := range []*Scheme{falconPadded512, falconPadded1024} {
		key := testKey(s)
		valid[key.public] = signWith(key, 0)
		f.Add(valid[key.public])
		f.Add(bytes.TrimRight(valid[key.public], "\x00"))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		for key, signature := range valid {
			want := bytes.Equal(b, signature) || bytes.Equal(b, bytes.TrimRight(signature, "\x00"))
			if err := key.verify(testMessage, b); want != (err == nil) {
				t.Errorf("valid: %v, error: %v", want, err)
			}
		}
	})
}
