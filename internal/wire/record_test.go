package wire

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/ordo-bus/ordo/message"
)

// anyPart is mostly valid, and otherwise wrong in each way that a part can be.
func anyPart(random *rand.Rand) string {
	odd := []string{"", "*", "a*", "/", "a/b", " ", "é", "\xc3", "\x00", "\x7f", "\u0085", string(bytes.Repeat([]byte("p"), message.MaxTopicPart))}
	if random.IntN(8) == 0 {
		return odd[random.IntN(len(odd))]
	}
	return "part"[:1+random.IntN(4)]
}

func anyHeader(random *rand.Rand) message.Header {
	return message.Header{
		Topic:     message.Topic{Type: "T", Source: anyPart(random), Group: anyPart(random), ID: anyPart(random)},
		CacheMode: message.CacheMode(random.IntN(3)), Voided: random.IntN(4) == 0, Editable: random.IntN(4) == 0, CauseSequenceNumber: random.Uint64N(100),
	}
}

func TestCutUsualTakesOnlyWhatTheGeneralChecksAccept(t *testing.T) {
	const id, mostBytes = TypeID(7), 200
	random, taken := rand.New(rand.NewPCG(1, 1)), 0
	for range 20_000 {
		var records []byte
		for range 3 {
			start := len(records)
			records = AppendRecord(records, &Draft{Header: anyHeader(random), Type: id, Payload: make([]byte, random.IntN(140)), Conditional: random.IntN(20) == 0})
			if random.IntN(3) == 0 {
				records[start+random.IntN(min(len(records)-start, HeaderSize+8))] ^= 1 << random.IntN(8)
			}
		}
		records = records[:len(records)-random.IntN(2)*random.IntN(len(records))]
		size, count := CutUsual(records, id, mostBytes)
		rest := records
		for i := 0; ; i++ {
			r, after, err := Cut(rest)
			accepted := err == nil && len(r) <= mostBytes && r.Type() == id && !r.Continues() && !r.HasSections() &&
				r.Topic("T").Validate() == nil && r.WellFormed()
			if err == nil && r.ValidTopic() != (r.Topic("T").Validate() == nil) {
				t.Fatalf("ValidTopic is wrong about %q", r.Topic("T"))
			}
			if i == count {
				if accepted && !bytes.ContainsFunc(r.Parts(0, 2), func(c rune) bool { return c == '*' || c > '~' }) || len(rest) != len(records)-size {
					t.Fatalf("it stopped after %d records and %d bytes of %x", count, size, records)
				}
				break
			} else if !accepted {
				t.Fatalf("it took record %d of %x", i, records)
			}
			rest, taken = after, taken+1
		}
	}
	if taken < 10_000 {
		t.Errorf("it took only %d records", taken)
	}
}

func TestAppendPlainAddsWhatAppendRecordWouldOrNothing(t *testing.T) {
	random, added := rand.New(rand.NewPCG(2, 2)), 0
	for range 5000 {
		d := Draft{Header: anyHeader(random), Type: 7, Payload: []byte("payload"), ServerEdits: random.IntN(2) == 0}
		if random.IntN(20) == 0 {
			d.Header.Topic.ID += string(bytes.Repeat([]byte("p"), message.MaxTopicPart+1))
		}
		got, plain := AppendPlain(bytes.Repeat([]byte{0xff}, 1000)[:3], &d.Header, d.Type, d.ServerEdits, d.Payload)
		want := []byte{0xff, 0xff, 0xff}
		if plain {
			want, added = AppendRecord(want, &d), added+1
		}
		if !bytes.Equal(got, want) || plain && d.Header.Topic.Validate() != nil {
			t.Fatalf("%q became %x", d.Header.Topic, got)
		}
	}
	if added < 2500 {
		t.Errorf("it added only %d records", added)
	}
}

func TestNeedsIsLatestInputAndCondition(t *testing.T) {
	random, conditions, inputs := rand.New(rand.NewPCG(3, 3)), 0, 0
	for range 20_000 {
		var list []byte
		for range random.IntN(4) {
			tag := []Tag{TagEnvelope, TagInputs, TagCondition, TagEngine, 200}[random.IntN(5)]
			body := bytes.Repeat([]byte{byte(random.IntN(128))}, random.IntN(1<<random.IntN(9)))
			list = append(binary.AppendUvarint(binary.AppendUvarint(list, uint64(tag)), uint64(len(body))), body...)
		}
		if len(list) > 0 && random.IntN(3) == 0 {
			list[random.IntN(len(list))>>random.IntN(8)] ^= 1 << random.IntN(8)
			list = list[:len(list)-random.IntN(2)]
		}
		r := Record(AppendRecord(nil, &Draft{Header: anyHeader(random), Payload: list}))
		le.PutUint32(r[atSectionsSize:], uint32(len(list)))
		latest, version, conditional := r.Needs()
		if wantVersion, want := r.Condition(); latest != r.LatestInput() || version != wantVersion || conditional != want {
			t.Fatalf("the sections %x need %d, %d and %v", list, latest, version, conditional)
		}
		if conditional {
			conditions++
		}
		if latest > r.Cause() {
			inputs++
		}
	}
	if min(conditions, inputs) < 1000 {
		t.Errorf("only %d had a condition, and %d an input", conditions, inputs)
	}
}
