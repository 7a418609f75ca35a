package certpath

const (
	MaxForgeries = maxForgeries
	MaxOtherKeys = maxOtherKeys
)

var (
	HasStandInKey        = hasStandInKey
	StandInSignature     = standInSignature
	TwinFor              = twinFor
	WithStandInSignature = withStandInSignature
)
