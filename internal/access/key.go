package access

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

const (
	// MaxKeys is how many keys a bus may have, expired ones included.
	MaxKeys = 10000
	// MaxListed bounds each of a key's lists of filters, and its sessions.
	MaxListed = 64
	// DefaultRate is the requests a minute of a key that names no figure.
	DefaultRate = 1200
)

// Key is all that is known of a key but its secret.
type Key struct {
	Name string `json:"name"`
	Role Role   `json:"role,omitempty"`
	// Application is the one identity that the key acts under; by default its name.
	Application string `json:"application,omitempty"`

	// Topic filters. A new key that has none, and no sessions, gets * in each
	// list that its role can use. Otherwise an empty list allows nothing.
	Publish   []string `json:"publish,omitempty"`
	Subscribe []string `json:"subscribe,omitempty"`
	Edit      []string `json:"edit,omitempty"`
	// Sessions, if any, are the only workflow sessions that the key reaches.
	Sessions []string `json:"sessions,omitempty"`

	RequestsPerMinute int       `json:"requestsPerMinute,omitempty"`
	Expires           time.Time `json:"expires,omitzero"`
	Created           time.Time `json:"created,omitzero"`
	CreatedBy         string    `json:"createdBy,omitempty"`
}

// NewSecret returns a secret with at least 128 random bits. That is too many
// to guess, so one round of SHA-256 hides it, and checking it is cheap.
func NewSecret() string { return "ordo_" + rand.Text() }

// Hash returns what the journal keeps of a secret.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Expired reports whether the key's time has run out.
func (k *Key) Expired(now time.Time) bool { return !k.Expires.IsZero() && !now.Before(k.Expires) }

func (k *Key) managesKeys() bool { return k.Role == Admin && len(k.Sessions) == 0 }

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$`)
	hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// CheckName says why a name cannot be a key's, or returns nil.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return problem.New(problem.Usage, "%.100q is not a key's name", name).Fix("use up to 64 letters, digits and . _ @ -, starting with a letter or digit")
	}
	return nil
}

// complete checks a key that someone asks for, and fills in its defaults.
func (k *Key) complete(now time.Time) *problem.Problem {
	k.Application, k.RequestsPerMinute = cmp.Or(k.Application, k.Name), cmp.Or(k.RequestsPerMinute, DefaultRate)
	k.Created, k.Expires = now.UTC().Truncate(time.Second), k.Expires.UTC()
	application := message.Topic{Type: k.Application, Source: "-", Group: "-", ID: "-"}
	switch {
	case k.Role == 0:
		return problem.New(problem.Usage, "it has no role").Fix("give it the role VIEWER, OPERATOR or ADMIN, as with --role viewer")
	case application.Validate() != nil || application.Reserved() || k.Application == wire.SystemApplicationName:
		return problem.New(problem.Usage, "%.300q cannot be its application", k.Application).
			Fix("use up to %d bytes with no slash or control character; ordo and names that start with ordo. are taken", message.MaxTopicPart)
	case k.RequestsPerMinute < 0:
		return problem.New(problem.Usage, "its rate is %d requests a minute", k.RequestsPerMinute).Fix("give 1 or more")
	case k.Expired(now) || k.Expires.Year() > 9999:
		return problem.New(problem.Usage, "it would expire at %s", k.Expires.Format(time.RFC3339)).Fix("give a time to come, or none")
	}
	return k.completeLimits()
}

func (k *Key) completeLimits() *problem.Problem {
	filtered := len(k.Publish)+len(k.Subscribe)+len(k.Edit) > 0
	switch {
	case max(len(k.Publish), len(k.Subscribe), len(k.Edit), len(k.Sessions)) > MaxListed:
		return problem.New(problem.Usage, "one of its lists has more than %d entries", MaxListed).Fix("use wider filters, or several keys")
	case filtered && k.Role == Admin:
		return problem.New(problem.Usage, "filters cannot hold an ADMIN, who can apply a workflow over any topic").Fix("make it an OPERATOR")
	case filtered && len(k.Sessions) > 0:
		return problem.New(problem.Usage, "a key limited to sessions does not reach the bus, so it takes no filter").Fix("make two keys")
	case k.Role == Viewer && len(k.Publish)+len(k.Edit) > 0:
		return problem.New(problem.Usage, "a VIEWER cannot publish or edit").Fix("make it an OPERATOR")
	case !filtered && len(k.Sessions) == 0:
		if k.Subscribe = []string{"*"}; k.Role >= Operator {
			k.Publish, k.Edit = k.Subscribe, k.Subscribe
		}
	}
	for _, session := range k.Sessions {
		if session == "" || len(session) > message.MaxTopicPart {
			return problem.New(problem.Usage, "%.300q is not a session's id", session).Fix("use 1 to %d bytes", message.MaxTopicPart)
		}
	}
	var g Grant
	if err := g.readFilters(k); err != nil {
		return problem.From(err, problem.InvalidTopic)
	}
	for _, filter := range append(g.publish, g.edit...) {
		if filter.Fixed().Reserved() {
			return problem.New(problem.Usage, "no key may write %s, which is Ordo's own", filter).Fix("take that filter out")
		}
	}
	return nil
}
