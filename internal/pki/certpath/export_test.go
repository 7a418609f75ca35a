package certpath

const (
	MaxForgeries = maxForgeries
	MaxOtherKeys = maxOtherKeys
)

var (
	AnyWithheld          = &anyWithheld
	HasStandInKey        = hasStandInKey
	StandInSignature     = standInSignature
	TwinFor              = twinFor
	WithStandInSignature = withStandInSignature
)
