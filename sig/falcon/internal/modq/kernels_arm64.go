//go:build !purego

package modq

const hasVectors = true
