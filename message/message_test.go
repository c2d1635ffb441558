package message_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/message"
)

func fullMessage() message.Message {
	return message.New(message.Topic{}, message.JSON([]byte(`{ "z": 9007199254740993, "a": 1.10 }`))).WithHeader(message.Header{
		Topic:          message.MustParseTopic("Quote/ebs/fx/EUR/USD"),
		SequenceNumber: 9007199254740993, SequencerNanoTime: 2, RelayNanoTime: 3, MessageType: message.Cached,
		ApplicationID: 4, ApplicationName: "pricer", ApplicationSequenceNumber: 5, PublicationNanoTime: 6,
		Voided: true, Editable: true, CacheMode: message.CacheForever,
		PayloadSchemaID: 7, PayloadTemplateID: 8, CauseSequenceNumber: 9,
	}).
		WithEnvelope(message.Envelope{
			ID: "i", TraceID: "t", CorrelationID: "c", Timestamp: time.Unix(1, 5).UTC(), Metadata: message.Metadata{}.WithText("k", "v"),
			SequenceID: "s", SequenceNumber: 1, SequenceSize: 2, Expiration: 3, Priority: -4, ReplyTo: "r", FormatIndicator: "f",
			RetryCount: 5, ControlMessage: true, OrigDest: "o", FailureReason: "why", ExceptionDetail: "x\n\"\x1b",
		}).
		WithRoute(hops.Through(hops.Through(message.Route{}, "w", "in", "default"), "w", "price", "error")).
		WithInputs(1, 2)
}

func TestJSONFormHasEveryFieldUnderItsOwnName(t *testing.T) {
	want := `{"topic":"Quote/ebs/fx/EUR/USD","header":{"sequenceNumber":9007199254740993,"sequencerNanoTime":2,"relayNanoTime":3,` +
		`"messageType":"CACHED","applicationId":4,"applicationName":"pricer","applicationSequenceNumber":5,"publicationNanoTime":6,` +
		`"voided":true,"editable":true,"cacheMode":"CACHE_FOREVER","payloadSchemaId":7,"payloadTemplateId":8,` +
		`"topicSource":"ebs","topicGroup":"fx","topicId":"EUR/USD","causeSequenceNumber":9},` +
		`"id":"i","traceId":"t","correlationId":"c","timestamp":"1970-01-01T00:00:01.000000005Z",` +
		`"sourceNodeId":"price","sourcePort":"error","workflowId":"w","messageHistory":["in","price"],` +
		`"sequenceId":"s","sequenceNumber":1,"sequenceSize":2,"expiration":3,"priority":-4,"replyTo":"r","formatIndicator":"f",` +
		`"retryCount":5,"controlMessage":true,"origDest":"o","failureReason":"why","exceptionDetail":"x\n\"\u001b",` +
		`"metadata":{"k":"v"},"inputs":[1,2],"payload":{"z":9007199254740993,"a":1.10}}`
	if diff := cmp.Diff(want, fullMessage().String()); diff != "" {
		t.Error(diff)
	}
	var back message.Message
	if err := json.Unmarshal([]byte(want), &back); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, back.String()); diff != "" {
		t.Errorf("after a round trip: %s", diff)
	}
}

func TestJSONFormLeavesOutWhatIsUnset(t *testing.T) {
	topic := message.MustParseTopic("T/s/g/i")
	for name, c := range map[string]struct {
		m      message.Message
		ending string
	}{
		"bytes":       {message.New(topic, message.Bytes([]byte{0, 255})), `"topicId":"i"},"payloadBase64":"AP8="}`},
		"broken JSON": {message.New(topic, message.JSON([]byte("{"))), `"topicId":"i"},"payloadBase64":"ew=="}`},
		"void":        {message.Void(topic), `"topicId":"i"}}`},
		"off the bus": {message.New(message.Topic{}, message.JSON([]byte("1"))), `{"payload":1}`},
	} {
		if got := c.m.String(); !strings.HasSuffix(got, c.ending) || !json.Valid([]byte(got)) {
			t.Errorf("%s: got %s, want it to end %s", name, got, c.ending)
		}
	}
}

func TestEnvelopeIsZeroSeesEveryField(t *testing.T) {
	full := reflect.ValueOf(fullMessage().Envelope())
	for field, value := range full.Fields() {
		if field.IsExported() {
			var one message.Envelope
			reflect.ValueOf(&one).Elem().FieldByIndex(field.Index).Set(value)
			if one.IsZero() {
				t.Errorf("an envelope with only %s set is zero", field.Name)
			}
		}
	}
}

func TestChangingACopyLeavesTheOriginal(t *testing.T) {
	original := fullMessage()
	before := original.String()
	changed := original.WithMetadata(original.Metadata().WithText("k", "other")).WithInputs(7).WithCause(1).
		WithRoute(hops.Through(original.Route(), "w", "more", "default"))
	original.Inputs()[0] = 99
	original.Route().History()[0] = "forged"
	if original.String() != before || changed.String() == before {
		t.Errorf("original: %s\nchanged: %s", original, changed)
	}
}

func TestCloneSharesNoBytes(t *testing.T) {
	data := []byte("1")
	clone := message.New(message.MustParseTopic("T/s/g/a/b"), message.JSON(data)).Clone()
	data[0] = '2'
	if clone.Payload().String() != "1" || clone.Topic().String() != "T/s/g/a/b" {
		t.Errorf("the clone is %s", clone)
	}
}

func TestHistoryKeepsTheLast64(t *testing.T) {
	var route message.Route
	var all []string
	for i := range 300 {
		all = append(all, fmt.Sprint(i))
		route = hops.Through(route, "w", all[i], "default")
		if want := all[max(0, len(all)-64):]; !slices.Equal(route.History(), want) {
			t.Fatalf("after %d nodes the history is %v", i+1, route.History())
		}
	}
	if got := hops.New[message.Route]("", "", "", all).History(); !slices.Equal(got, all[300-64:]) {
		t.Errorf("a new route kept %v", got)
	}
}

func TestMetadataKeepsOrderAndDigits(t *testing.T) {
	m, err := message.ParseMetadata([]byte(`{"b": {"x":[1,"},"]}, "a\"": 9007199254740993, "c": "é\n"}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := m.Text("c"); got != "é\n" {
		t.Errorf("c is %q", got)
	}
	if diff := cmp.Diff(map[string]string{"b": `{"x":[1,"},"]}`, `a"`: "9007199254740993", "c": `"é\n"`}, maps.Collect(m.All())); diff != "" {
		t.Error(diff)
	}
	m, err = m.WithText("b", "new").Without("c").WithJSON("d", []byte("[ 1 ]"))
	if want := `{"b":"new","a\"":9007199254740993,"d":[1]}`; err != nil || m.String() != want {
		t.Errorf("got %s, %v; want %s", m, err, want)
	}
	if !m.Without("b").Without(`a"`).Without("d").IsZero() {
		t.Error("labels are left after all were removed")
	}
	for _, bad := range []string{"", "1,2", `1],[2`, "{"} {
		if _, err := m.WithJSON("k", []byte(bad)); err == nil {
			t.Errorf("WithJSON took %q", bad)
		}
	}
	if _, err := message.ParseMetadata([]byte("[]")); err == nil {
		t.Error("a list passed as metadata")
	}
}

func TestPayloadThroughGoValuesKeepsEveryDigit(t *testing.T) {
	var value any
	if err := message.JSON([]byte(`{"n":9007199254740993,"s":"<"}`)).Decode(&value); err != nil {
		t.Fatal(err)
	}
	if p, err := message.Marshal(value); err != nil || p.String() != `{"n":9007199254740993,"s":"<"}` {
		t.Errorf("got %s, %v", p, err)
	}
}

func TestAPayloadStandsInsideAnotherValue(t *testing.T) {
	both, err := message.Marshal([]message.Payload{message.JSON([]byte(`{"n": 1.10}`)), message.Bytes([]byte{0xff})})
	if want := `[{"n":1.10},"/w=="]`; err != nil || both.String() != want {
		t.Errorf("got %s, %v; want %s", both, err, want)
	}
}
