//go:build !linux && !darwin

package bench

import "time"

// processTime fails: Windows counts it in ticks that are longer than a handshake.
func processTime() (time.Duration, bool) { return 0, false }
