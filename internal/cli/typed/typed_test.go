package typed_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/typed"
	"github.com/ordo-bus/ordo/internal/codec/codectest"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func TestADecoderFollowsASchemaAndOutlivesABadPayload(t *testing.T) {
	address := st.Start(t, server.Options{}).Addr()
	ctx, writer, reader := st.Context(t), st.Connect(t, address, "writer"), st.Connect(t, address, "reader")
	add := func(text string) {
		path := filepath.Join(t.TempDir(), "shop.binpb")
		st.Check(t, os.WriteFile(path, codectest.Descriptors(t, text), 0o600))
		file, err := typed.Load(ctx, path)
		st.Check(t, err)
		_, err = writer.AddSchema(ctx, client.Schema{Encoding: file.Encoding, Definition: file.Definition})
		st.Check(t, err)
	}
	var warnings problem.List
	decoder := typed.Decoder{Client: reader, Warn: func(more ...*problem.Problem) { warnings = append(warnings, more...) }}
	w := st.Watch(t, reader, client.SubscribeOptions{})
	want := func(data, ending string) {
		t.Helper()
		received := w.Through(t, st.Publish(t, writer, message.New(message.MustParseTopic("Order/s/g/x"), message.Bytes([]byte(data)))))
		m := received[len(received)-1]
		if st.Check(t, decoder.Decode(ctx, &m)); !strings.HasSuffix(m.String(), ending) {
			t.Errorf("%x is printed as %s", data, m)
		}
	}
	add(codectest.Shop)
	want("\x10\x05", `"placed":null}}`)
	want("\x10", `"payloadBase64":"EA=="}`)
	want("", `"placed":null}}`)
	add(strings.Replace(codectest.Shop, "# more fields", `field { name: "note" number: 7 type: TYPE_STRING }`, 1))
	want("\x3a\x02hi", `"note":"hi"}}`)
	if len(warnings) != 1 || !strings.Contains(warnings.Error(), "Order/s/g/x: the payload is not a valid Order") {
		t.Errorf("the warnings are %v", warnings)
	}
}

func TestDottedColumnsFillInnerFields(t *testing.T) {
	type place struct {
		Zip string `json:"zip"`
		At  *struct {
			Lat, Lon int
		} `json:"at"`
	}
	type shop struct {
		Place place `json:"place"`
		Size  int   `json:"size"`
	}
	ctx, c := st.Context(t), st.Connect(t, st.Start(t, server.Options{}).Addr(), "app")
	info, err := client.DTO[shop](c, "Shop").Register(ctx)
	st.Check(t, err)
	encoder := typed.Encoder{Client: c}
	columns, err := encoder.TextColumns(ctx, "Shop")
	st.Check(t, err)
	st.Equal(t, "the text columns", columns, []string{"place.zip"})
	for row, want := range map[string]string{
		`{"place.at.Lat":1,"size":3,"place.zip":"12345","place.at.Lon":2}`: `{"place":{"at":{"Lat":1,"Lon":2},"zip":"12345"},"size":3}`,
		`{"place.zip":"1","place.at.Lat":null,"place.at.Lon":null}`:        `{"place":{"zip":"1","at":null}}`,
	} {
		payload, err := encoder.Encode(ctx, "Shop", message.JSON([]byte(row)))
		st.Check(t, err)
		got, err := c.Fields(ctx, message.New(message.Topic{}, payload).WithHeader(message.Header{PayloadSchemaID: info.SchemaID, PayloadTemplateID: info.TemplateID}))
		if err != nil || got.String() != want {
			t.Errorf("%s makes %s, %v", row, got, err)
		}
	}
}
