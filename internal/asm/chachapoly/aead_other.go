//go:build !arm.6 || purego

package chachapoly

import "golang.org/x/crypto/chacha20poly1305"

var newAEAD = chacha20poly1305.New
