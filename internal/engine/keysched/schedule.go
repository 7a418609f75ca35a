package keysched

// A Schedule is one stage of the key schedule: it holds the early secret, then
// the handshake secret, then the main secret.
type Schedule struct {
	suite  *Suite
	secret Value
}

// A Label names a secret that a [Schedule] derives.
type Label string

// The labels, by stage.
const (
	ResumptionBinder Label = "res binder"
	ClientEarly      Label = "c e traffic"

	ClientHandshake Label = "c hs traffic"
	ServerHandshake Label = "s hs traffic"

	ClientApplication Label = "c ap traffic"
	ServerApplication Label = "s ap traffic"
	Exporter          Label = "exp master"
	Resumption        Label = "res master"
)

// Start returns the early stage. Without resumption, psk is nil.
func (s *Suite) Start(psk []byte) Schedule { return s.extract(Value{}, psk) }

// Next returns the following stage. The handshake stage takes the result of
// the key exchange, and the main stage takes nil.
func (k Schedule) Next(input []byte) Schedule {
	return k.suite.extract(k.Derive("derived", k.suite.Digest(nil)), input)
}

func (s *Suite) extract(salt Value, input []byte) Schedule {
	var zeros Value
	if input == nil {
		input = zeros.bytes[:s.HashSize]
	}
	return Schedule{s, s.mac(salt, input)}
}

// Derive is Derive-Secret, given the digest of the transcript.
func (k Schedule) Derive(label Label, transcript Value) Value {
	return k.suite.derive(k.secret, string(label), transcript)
}

func (s *Suite) derive(secret Value, label string, transcript Value) Value {
	return s.expand(secret, label, transcript.Bytes(), s.HashSize)
}

// Binder returns the proof that the sender of a hello holds the early stage's
// pre-shared key (RFC 8446, Section 4.2.11.2).
func (k Schedule) Binder(transcript Value) Value {
	return k.suite.Finished(k.Derive(ResumptionBinder, k.suite.Digest(nil)), transcript)
}

// Finished returns the verify_data under a traffic secret (Section 4.4.4).
func (s *Suite) Finished(secret, transcript Value) Value {
	return s.mac(s.expand(secret, "finished", nil, s.HashSize), transcript.Bytes())
}

// Confirmation returns the eight bytes by which a server says that it has taken the
// inner hello with the given random value (RFC 9849, Section 7.2).
func (s *Suite) Confirmation(innerRandom []byte, inRetry bool, transcript Value) Value {
	label := "ech accept confirmation"
	if inRetry {
		label = "hrr ech accept confirmation"
	}
	return s.expand(s.Start(innerRandom).secret, label, transcript.Bytes(), 8)
}

// IVSize is the length of every suite's nonce.
const IVSize = 12

// TrafficKey returns the AEAD key and IV under a traffic secret (Section 7.3).
func (s *Suite) TrafficKey(secret Value) (key, iv Value) {
	return s.expand(secret, "key", nil, s.KeySize), s.expand(secret, "iv", nil, IVSize)
}

// Update returns the traffic secret that follows a KeyUpdate (Section 7.2).
func (s *Suite) Update(secret Value) Value { return s.expand(secret, "traffic upd", nil, s.HashSize) }

// TicketKey returns the pre-shared key of one ticket (Section 4.6.1).
func (s *Suite) TicketKey(resumption Value, nonce []byte) Value {
	return s.expand(resumption, "resumption", nonce, s.HashSize)
}
