package settings

import (
	"crypto/tls"

	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// The one group, scheme and cipher suite that [RequireCNSA2] allows.
var (
	CNSA2Group  = mlkem.MLKEM1024()
	CNSA2Scheme = mldsa.MLDSA87()
)

const CNSA2Suite = tls.TLS_AES_256_GCM_SHA384
