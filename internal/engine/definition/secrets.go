package definition

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
)

// mask is what a listing shows in place of a secret. A file that holds it was
// copied from such a listing.
const mask = "******"

var secretKey = regexp.MustCompile(`(?i)password|passwd|secret|token|api[-_]?key|authorization|credential`)

// checkSecrets refuses secrets written out in a node's config. under is the
// secret-like key above v, if there is one. No problem repeats the value.
func checkSecrets(v *document.Value, under string, node object) {
	const mend = `write "decrypted:NAME" and set ORDO_SECRET_NAME in the environment`
	switch {
	case v.Kind != document.String || v.Text == "":
	case v.Text == mask:
		node.report.Refuse(v.At, mend, "%s holds the mask %s in place of a value", node.what, mask)
	case under != "" && !strings.Contains(v.Text, "${") && !strings.HasPrefix(v.Text, "decrypted:"):
		node.report.Refuse(v.At, mend, "%s has a literal secret under %.80q", node.what, under)
	}
	for _, item := range v.Items {
		checkSecrets(item, under, node)
	}
	for _, m := range v.Members {
		if secretKey.MatchString(m.Key) {
			checkSecrets(m.Value, m.Key, node)
		} else {
			checkSecrets(m.Value, under, node)
		}
	}
}

// HasSecretKey reports whether a key at any depth of v looks like a secret's.
func HasSecretKey(v *document.Value) bool {
	return slices.ContainsFunc(v.Items, HasSecretKey) || slices.ContainsFunc(v.Members, func(m document.Member) bool {
		return secretKey.MatchString(m.Key) || HasSecretKey(m.Value)
	})
}
