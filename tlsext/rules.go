package tlsext

import (
	"context"
	"errors"

	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/rules"
)

// Rules choose a policy for each peer, and can add roots, revocation lists and a
// chain of ours. They come from a file like the one that HYBRIDTLS_CONFIG names.
type Rules struct{ book *rules.Book }

// LoadRules reads a file of rules and the files that it names, and follows them all
// until ctx ends. A replacement that is refused leaves the old file in force, and
// is reported on stderr and in the file's own log.
func LoadRules(ctx context.Context, file string) (*Rules, error) {
	book, err := environment.OpenRules(ctx, file)
	if err != nil {
		return nil, err
	}
	return &Rules{book}, nil
}

// WithRules holds each handshake to the rules. They add to [WithPolicy] and to
// the environment, and the strictest of those applies.
func WithRules(r *Rules) Option {
	return func(o *options) {
		if r == nil || r.book == nil {
			o.Fail(errors.New("tls: the rules have not come from LoadRules"))
			return
		}
		r.book.AddTo(o)
	}
}
