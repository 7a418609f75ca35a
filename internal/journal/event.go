package journal

import (
	"os"
	"time"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
)

// An Event is a line of a log that is not a report.
type Event struct {
	Time time.Time `json:"time"`

	// Event is "start" for the first line of a process in a file, "reload" when files have been
	// taken or refused, and "lost" when lines before it could not be written.
	Event   string `json:"event"`
	Program string `json:"program"`
	Host    string `json:"host"`
	PID     int    `json:"pid"`

	InForce *InForce `json:"in_force,omitempty"`
	Weaker  []string `json:"weaker,omitempty"` // how the new rules ask less than the old
	Files   []string `json:"files,omitempty"`  // those of a rule, of which some have been taken anew
	Error   string   `json:"error,omitempty"`
	Lost    int      `json:"lost,omitempty"`
}

// InForce is all that the operator has asked of a process.
type InForce struct {
	Engine  string   `json:"engine"`  // our version
	Rebuilt bool     `json:"rebuilt"` // every connection of crypto/tls's is covered
	Floor   string   `json:"floor"`   // the stricter of HYBRIDTLS_POLICY and a built-in policy
	Groups  []string `json:"groups,omitempty"`
	Schemes []string `json:"schemes,omitempty"`

	Config       string `json:"config,omitempty"` // the path of the file of rules, which has the rest
	ConfigSHA256 string `json:"config_sha256,omitempty"`
	Policy       string `json:"policy"` // of a connection that matches no rule, with the floor
	Rules        []Rule `json:"rules,omitempty"`
}

// A Rule has the keys of a rule in its file.
type Rule struct {
	Name       string   `json:"name"`
	Role       string   `json:"role,omitempty"`
	Hosts      []string `json:"hosts,omitempty"`
	Addresses  []string `json:"addresses,omitempty"`
	Ports      []uint16 `json:"ports,omitempty"`
	Policy     string   `json:"policy"`
	Until      string   `json:"until,omitempty"`
	Roots      []string `json:"roots,omitempty"`
	CRLs       []string `json:"crls,omitempty"`
	CRLPartial bool     `json:"crl_partial,omitempty"`
	Cert       string   `json:"cert,omitempty"`
}

func (e Event) stamped() Event {
	e.Program, e.Host = buildinfo.Process()
	e.Time, e.PID = time.Now().UTC(), os.Getpid()
	return e
}
