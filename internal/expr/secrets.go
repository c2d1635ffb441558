package expr

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Secrets remembers the secrets that scopes have handed out, in order to mask
// them. The zero value is empty, and any number of goroutines may share one.
type Secrets struct {
	mu     sync.Mutex
	known  []string
	masker atomic.Pointer[strings.Replacer]
}

func (s *Secrets) add(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if secret == "" || slices.Contains(s.known, secret) {
		return
	}
	s.known = append(s.known, strings.Clone(secret))
	// An error may quote it as JSON or Go would.
	if quoted := AppendJSONString(nil, secret); len(quoted) != len(secret)+2 {
		s.known = append(s.known, string(quoted[1:len(quoted)-1]))
	}
	// Longest first, so that a secret which holds another is masked whole.
	slices.SortFunc(s.known, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, known := range s.known {
		pairs = append(pairs, known, "******")
	}
	s.masker.Store(strings.NewReplacer(pairs...))
}

// Redact masks every secret handed out so far, plain or escaped. Nil knows none.
func (s *Secrets) Redact(text string) string {
	if s == nil || s.masker.Load() == nil {
		return text
	}
	return s.masker.Load().Replace(text)
}

type secretsKey struct{}

// WithSecrets returns a context that carries s, for work that may be given what it masks.
func WithSecrets(ctx context.Context, s *Secrets) context.Context {
	return context.WithValue(ctx, secretsKey{}, s)
}

// SecretsIn returns what WithSecrets put into the context, or nil.
func SecretsIn(ctx context.Context) *Secrets {
	s, _ := ctx.Value(secretsKey{}).(*Secrets)
	return s
}

func (s *Scope) reveal(secret string) {
	if s.Secrets == nil {
		s.Secrets = new(Secrets)
	}
	s.Secrets.add(secret)
}

// Redact is [Secrets.Redact]. Pass through it any text that may quote a
// resolved option, such as a driver's error.
func (s *Scope) Redact(text string) string { return s.Secrets.Redact(text) }
