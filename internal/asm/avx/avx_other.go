//go:build !amd64 || purego

package avx

func clearUpper() {}
