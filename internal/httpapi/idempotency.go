package httpapi

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	headerIdempotencyKey = "Idempotency-Key"
	headerRequestNumber  = "Ordo-Request-Number"
	// Each key is a piece of Ordo's own state, which is bounded, so it is not kept for long.
	idempotencyTime   = time.Hour
	maxIdempotencyKey = 255
	digestBytes       = 16
)

// idempotency makes a publish happen once. The batch ends in a named position
// that must not have changed, so the messages and the memory of them are stored
// together, and the sequencer decides between two attempts. The position's note
// is a digest of the request, its count of messages and its number.
type idempotency struct {
	application, name string
	digest            []byte
	// number is 0 for a key that serves one request. A numbered request replaces the memory of a lower one.
	number uint64
}

// idempotencyOf returns nil for a request with no key.
func idempotencyOf(r *http.Request, application string, body []byte) (*idempotency, error) {
	key, keyed := r.Header.Get(headerIdempotencyKey), r.Header.Values(headerIdempotencyKey) != nil
	number, err := strconv.ParseUint(r.Header.Get(headerRequestNumber), 10, 63)
	switch numbered := r.Header.Values(headerRequestNumber) != nil; {
	case numbered && (err != nil || number == 0):
		return nil, problem.New(problem.Usage, "it is %.40q", r.Header.Get(headerRequestNumber)).In(headerRequestNumber).Fix("count from 1")
	case numbered && !keyed:
		return nil, problem.New(problem.Usage, "there is no %s to count under", headerIdempotencyKey).In(headerRequestNumber).Fix("add one, such as a UUID")
	case !keyed:
		return nil, nil
	case key == "" || len(key) > maxIdempotencyKey:
		return nil, problem.New(problem.Usage, "it is %d bytes long", len(key)).In(headerIdempotencyKey).Fix("use 1 to %d, such as a UUID", maxIdempotencyKey)
	}
	name, request := sha256.Sum256([]byte(key)), sha256.New()
	fmt.Fprintf(request, "%s?%s\n", r.URL.Path, r.URL.Query().Encode())
	request.Write(body)
	return &idempotency{application, "http-v1-" + hex.EncodeToString(name[:digestBytes]), request.Sum(nil)[:digestBytes:digestBytes], number}, nil
}

// do has commit store count messages and then the memory of them, unless an earlier attempt did.
func (i *idempotency) do(values *relay.Relay, count uint64, commit func(memory *wire.Draft) (first uint64, _ error)) (_ wire.Stored, replayed bool, _ error) {
	if i == nil {
		first, err := commit(nil)
		return wire.Stored{Count: count, First: first, Last: first + count - 1}, false, err
	}
	for last := i.recall(values); ; {
		if last.version != 0 && last.number >= i.number {
			return wire.Stored{Count: last.count, First: last.version - last.count, Last: last.version - 1}, true, i.checkRepeats(last)
		}
		first, err := commit(i.draft(count).If(last.version))
		if err == nil {
			return wire.Stored{Count: count, First: first, Last: first + count - 1}, false, nil
		}
		// Whatever stood in the way, another attempt may have got through meanwhile, or a lower number.
		before := last.version
		if last = i.recall(values); last.version == before || last.number < i.number && !problem.Has(err, problem.Conflict) {
			return wire.Stored{}, false, err
		}
	}
}

func (i *idempotency) checkRepeats(last remembered) error {
	switch {
	case last.number > i.number:
		return problem.New(problem.Conflict, "the key has gone on to request %d", last.number).In(headerRequestNumber).Fix("send a key's requests one at a time, in order")
	case !bytes.Equal(last.digest, i.digest):
		return problem.New(problem.Conflict, "it was used for a different request").In(headerIdempotencyKey).Fix("give each request a key, or a number, of its own")
	}
	return nil
}

func (i *idempotency) draft(count uint64) *wire.Draft {
	memory := wire.NamedPosition{
		Note: wire.AppendUint(wire.AppendUint(i.digest, count), i.number), Expires: time.Now().Add(idempotencyTime).UTC().Truncate(time.Second),
	}
	return wire.SystemDraft(wire.TypePosition, i.application, i.name, memory)
}

// remembered is the last request that was stored under a key. Its version is 0 if there is none.
type remembered struct {
	version, count, number uint64
	digest                 []byte
}

func (i *idempotency) recall(values *relay.Relay) (last remembered) {
	topic := wire.PositionTopic(i.application, i.name)
	var record wire.Record
	values.View(func(c *cache.Cache, _ uint64) {
		record = bytes.Clone(c.Get(wire.AppendKey(nil, wire.TypePosition, &topic)))
	})
	if record == nil {
		return last
	}
	last.version = record.Sequence()
	if memory, err := wire.ReadState[wire.NamedPosition](record); err == nil && len(memory.Note) > digestBytes {
		fields := wire.ReadFields(memory.Note[digestBytes:])
		last.digest, last.count, last.number = memory.Note[:digestBytes], fields.Uint(), fields.Uint()
	}
	return last
}
