package patch

// A recipe is the patch of one package of the standard library.
type recipe struct {
	// additions has the text that starts each function, or ends each struct so that the
	// other fields keep their offsets. $R is the receiver, $P all the parameters, and $1 the first.
	additions map[string]string

	// appendices names the file that follows the one with a declaration.
	appendices map[string]string

	// guarded has the types whose exported methods must all be in additions. Each
	// maps to the methods that need none.
	guarded map[string][]string
}

// delegate is the first line of a method that passes its call to the engine.
func delegate(method string) string {
	return "if $R.hybridtls != nil { return $R.hybridtls." + method + "($P) };"
}

// checkOutline is the first line of a function that parses a signed object.
const checkOutline = "if err := hybridtlsCheckOutline($1); err != nil { return nil, err };"

// recipes has the whole patch, by import path.
var recipes = map[string]recipe{
	"crypto/tls": {
		additions: map[string]string{
			"Config":       "hybridtls any;",
			"Config.Clone": "hybridtls: $R.hybridtls,", // in the literal that it returns

			"QUICConn":   "hybridtls hybridtlsQUICConn;",
			"QUICClient": "if q := hybridtlsWrapQUIC($P, true); q != nil { return q };",
			"QUICServer": "if q := hybridtlsWrapQUIC($P, false); q != nil { return q };",

			"QUICConn.Start":                  delegate("Start"),
			"QUICConn.NextEvent":              delegate("NextEvent"),
			"QUICConn.Close":                  delegate("Close"),
			"QUICConn.HandleData":             delegate("HandleData"),
			"QUICConn.SendSessionTicket":      delegate("SendSessionTicket"),
			"QUICConn.StoreSession":           delegate("StoreSession"),
			"QUICConn.ConnectionState":        delegate("ConnectionState"),
			"QUICConn.SetTransportParameters": "if $R.hybridtls != nil { $R.hybridtls.SetTransportParameters($P); return };",

			"Conn":   "hybridtls hybridtlsConn; hybridtlsHello *clientHelloMsg;",
			"Client": "if c := hybridtlsWrap($P, true); c != nil { return c };",
			"Server": "if c := hybridtlsWrap($P, false); c != nil { return c };",

			"Conn.Read":             delegate("Read"),
			"Conn.Write":            delegate("Write"),
			"Conn.Close":            delegate("Close"),
			"Conn.CloseWrite":       delegate("CloseWrite"),
			"Conn.HandshakeContext": delegate("HandshakeContext"),
			"Conn.ConnectionState":  delegate("ConnectionState"),
			"Conn.OCSPResponse":     delegate("OCSPResponse"),
			"Conn.VerifyHostname":   delegate("VerifyHostname"),

			"Conn.makeClientHello":         "if h := $R.hybridtlsHello; h != nil { $R.hybridtlsHello = nil; return h, nil, nil, nil };",
			"X509KeyPair":                  "if hybridtlsAll { if pair, ours, err := hybridtlsEngine.KeyPair($P); ours { return pair, err } };",
			"signatureSchemesForPublicKey": "if hybridtlsAll { if s := hybridtlsEngine.Schemes($P); s != nil { return s } };",
		},
		appendices: map[string]string{"Conn": "appendix/tls.go.txt"},
		guarded: map[string][]string{
			"QUICConn": nil,
			// These use only the underlying connection, or a method that delegates.
			"Conn": {"Handshake", "NetConn", "LocalAddr", "RemoteAddr", "SetDeadline", "SetReadDeadline", "SetWriteDeadline"},
		},
	},
	"crypto/x509": {
		additions: map[string]string{
			"PublicKeyAlgorithm.String":    "if a := hybridtlsFind(int($R)); a != nil { return a.Name() };",
			"SignatureAlgorithm.String":    "if a := hybridtlsFind(int($R)); a != nil { return a.Name() };",
			"getPublicKeyAlgorithmFromOID": "if a := hybridtlsFind($1); a != nil { return PublicKeyAlgorithm(a.Number()) };",
			"getSignatureAlgorithmFromAI":  "if a := hybridtlsFind($1.Algorithm); a != nil && len($1.Parameters.FullBytes) == 0 { return SignatureAlgorithm(a.Number()) };",
			"parsePublicKey":               "if a := hybridtlsFind($1.Algorithm.Algorithm); a != nil { return a.ParsePublic($1.Algorithm.Parameters.FullBytes, $1.PublicKey) };",
			"ParsePKIXPublicKey":           "defer hybridtlsNeedKey(&pub, &err);",
			"marshalPublicKey":             "if a := hybridtlsFind($1); a != nil { b, err := a.MarshalPublicKey($1); return b, a.Identifier(), err };",
			"ParsePKCS8PrivateKey":         "if a := hybridtlsOfPKCS8($1); a != nil { return a.ParsePKCS8($1) };",
			"MarshalPKCS8PrivateKey":       "if a := hybridtlsFind($1); a != nil { return a.MarshalPKCS8($1) };",
			"signingParamsForKey":          "if a := hybridtlsOfSigner($1); a != nil { return hybridtlsSigning(a, $2) };",
			"parseCertificate":             checkOutline,
			"ParseRevocationList":          checkOutline,
			"ParseCertificateRequest":      checkOutline,
			"checkSignature":               "if a := hybridtlsFind(int($1)); a != nil { return a.Check($4, $2, $3) };",

			"CertPool":                    "hybridtls []*RevocationList;",
			"CertPool.AppendCertsFromPEM": "if hybridtlsLists != nil && !$R.hybridtlsTakeLists($1) { return false };",
			"CertPool.Clone":              "if $R.hybridtls != nil { bare, lists := $R.HybridTLSSplit(); bare = bare.Clone(); bare.hybridtls = lists; return bare };",
			"CertPool.Equal":              "if $R != nil && $1 != nil && !hybridtlsSameLists($R.hybridtls, $1.hybridtls) { return false };",
			"Certificate.Verify":          "if bare, lists := $1.Roots.HybridTLSSplit(); lists != nil { return hybridtlsVerify($R, $1, bare, lists) };",
		},
		appendices: map[string]string{"checkSignature": "appendix/x509.go.txt"},
	},
	"runtime": {
		additions:  map[string]string{"runExitHooks": "if hybridtlsAtExit != nil { hybridtlsAtExit() };"},
		appendices: map[string]string{"runExitHooks": "appendix/runtime.go.txt"},
	},
	"testing/internal/testdeps": {
		additions:  map[string]string{"TestDeps.StopTestLog": "hybridtlsLogVariables();"},
		appendices: map[string]string{"TestDeps.StopTestLog": "appendix/testdeps.go.txt"},
	},
}
