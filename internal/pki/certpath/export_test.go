package certpath

const (
	MaxForgeries = maxForgeries
	MaxOtherKeys = maxOtherKeys
)

var (
	HasStandInKey        = hasStandInKey
	StandInSignature     = sound.signature
	TwinFor              = twinFor
	WithStandInSignature = sound.asSignature
	WithTokenSignature   = token.asSignature
	TokenKey             = token.key
)
