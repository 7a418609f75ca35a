package settings

import (
	"io"
	"sync"
)

// A KeyLog takes turns at a config's KeyLogWriter, which need not be safe for concurrent use.
// crypto/tls has a lock of its own, so the connections that it runs for us take this one too.
type KeyLog struct{ To io.Writer }

var keyLogMutex sync.Mutex

func (l KeyLog) Write(line []byte) (int, error) {
	keyLogMutex.Lock()
	defer keyLogMutex.Unlock()
	return l.To.Write(line)
}
