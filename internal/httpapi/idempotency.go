package httpapi

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	headerIdempotencyKey = "Idempotency-Key"
	// Each key is a piece of Ordo's own state, which is bounded, so it is not kept for long.
	idempotencyTime   = time.Hour
	maxIdempotencyKey = 255
	digestBytes       = 16
)

// idempotency makes a publish happen once. The batch ends in a named position
// that must not exist yet, so the messages and the memory of them are stored
// together, and the sequencer decides between two attempts. The position's note
// is a digest of the request and then its count of messages.
type idempotency struct {
	application, name string
	digest            []byte
}

// idempotencyOf returns nil for a request with no key.
func idempotencyOf(r *http.Request, application string, body []byte) (*idempotency, error) {
	key := r.Header.Get(headerIdempotencyKey)
	if r.Header.Values(headerIdempotencyKey) == nil {
		return nil, nil
	}
	if key == "" || len(key) > maxIdempotencyKey {
		return nil, problem.New(problem.Usage, "it is %d bytes long", len(key)).In(headerIdempotencyKey).Fix("use 1 to %d, such as a UUID", maxIdempotencyKey)
	}
	name, request := sha256.Sum256([]byte(key)), sha256.New()
	fmt.Fprintf(request, "%s?%s\n", r.URL.Path, r.URL.Query().Encode())
	request.Write(body)
	return &idempotency{application, "http-v1-" + hex.EncodeToString(name[:digestBytes]), request.Sum(nil)[:digestBytes:digestBytes]}, nil
}

func (i *idempotency) draft(count uint64) *wire.Draft {
	memory := wire.NamedPosition{Note: wire.AppendUint(i.digest, count), Expires: time.Now().Add(idempotencyTime).UTC().Truncate(time.Second)}
	return wire.SystemDraft(wire.TypePosition, i.application, i.name, memory).If(0)
}

// recall returns what became of the request that first used the key, if one did.
func (i *idempotency) recall(values *relay.Relay) (_ wire.Stored, found bool, _ error) {
	topic := wire.PositionTopic(i.application, i.name)
	var record wire.Record
	values.View(func(c *cache.Cache, _ uint64) {
		record = bytes.Clone(c.Get(wire.AppendKey(nil, wire.TypePosition, &topic)))
	})
	if record == nil {
		return wire.Stored{}, false, nil
	}
	memory, err := wire.ReadState[wire.NamedPosition](record)
	rest, same := bytes.CutPrefix(memory.Note, i.digest)
	if err != nil || !same {
		return wire.Stored{}, true, problem.New(problem.Conflict, "it was used for a different request").In(headerIdempotencyKey).Fix("give each request a key of its own")
	}
	fields := wire.ReadFields(rest)
	count := fields.Uint()
	return wire.Stored{Count: count, First: record.Sequence() - count, Last: record.Sequence() - 1}, true, nil
}
