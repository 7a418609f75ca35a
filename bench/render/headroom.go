package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hybridtls/hybridtls/bench"
)

var limitNames = map[bench.Limit]string{
	bench.InitialWindow: "TCP's first window",
	bench.Amplification: "QUIC's amplification limit",
	bench.QUICWindow:    "QUIC's first window",
}

func explain(h *bench.Headroom) string {
	limit := fmt.Sprintf("%s of %d bytes", cmp.Or(limitNames[h.Limit], string(h.Limit)), h.LimitBytes)
	switch {
	case h.Hit:
		return fmt.Sprintf("hit %s, which cost a round trip; %d bytes too many.", limit, max(0, -h.BytesLeft))
	case h.BytesLeft < 0:
		return fmt.Sprintf("%d bytes over %s; this stack did not wait, but a stricter one would.", -h.BytesLeft, limit)
	}
	return fmt.Sprintf("%d bytes left before %s costs a round trip.", h.BytesLeft, limit)
}

// advise says which flags save a round trip for the user's own chain, if that has cost one.
func advise(r bench.Row) string {
	if !r.OwnCertificate || r.Headroom == nil || !r.Headroom.Hit && r.ClientWaits == 0 {
		return ""
	}
	var choices []string
	for _, remedy := range r.Remedies {
		var flags []string
		if remedy.AnnounceCAs {
			flags = append(flags, "--announce-ca")
		}
		if remedy.HelloSize > 0 {
			flags = append(flags, fmt.Sprint("--hello-size ", remedy.HelloSize))
		}
		choices = append(choices, fmt.Sprintf("%s brings the round trips from %d to %d", strings.Join(flags, " "), r.TotalRoundTrips(), remedy.TotalRoundTrips))
	}
	switch {
	case choices != nil:
		return strings.Join(choices, "; ") + "."
	case r.Engine == "crypto/tls":
		return `a build by "go tool hybridgo" can try --hello-size and --announce-ca.`
	}
	return "no setting was found that saves the round trip; use a shorter chain or a smaller scheme."
}
