//go:build (!amd64 && !arm64) || purego

package smaugt

func mulAdd(sum, f *poly, s *ternary) { mulAddGeneric(sum, f, s) }
