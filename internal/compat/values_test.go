package compat

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/examples/sbe/quote"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
)

const traceID = "0af7651916cd43dd8448eb211c80319c"

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 250, time.UTC)

// fullEnvelope sets every field that a publisher can.
func fullEnvelope(t *testing.T, m message.Message) message.Message {
	return m.WithEnvelope(message.Envelope{
		ID: "id-1", TraceID: traceID, CorrelationID: "parent-1", Timestamp: noon, Metadata: must(message.ParseMetadata([]byte(`{"desk":"fx","n":[1]}`)))(t),
		SequenceID: "split-1", SequenceNumber: 2, SequenceSize: 3, Expiration: 7e12, Priority: -4, ReplyTo: "Reply/a/b/c", FormatIndicator: "application/json",
		RetryCount: 5, ControlMessage: true, OrigDest: "node-1", FailureReason: "PROCESSING_FAILED", ExceptionDetail: "it broke",
	}).WithTraceParent("00-"+traceID+"-b7ad6b7169203331-01", "desk=fx")
}

type order struct {
	Item   string            `json:"item"`
	Qty    int32             `json:"qty" cbor:"1,keyasint"`
	Placed time.Time         `json:"placed"`
	Tags   map[string][]byte `json:"tags"`
}

var (
	anOrder = order{"tea", 3, noon, map[string][]byte{"raw": {0, 255}}}
	aQuote  = quote.Quote{Time: 1, BidSize: 5, AskSize: 7}
)

func sources(c *client.Client) *client.Type[*sourcecontextpb.SourceContext] {
	// It is spelled out, since a later Protobuf library may describe its own file otherwise.
	descriptors, _ := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{{
		Name: new("source.proto"), Package: new("compat"), Syntax: new("proto3"),
		MessageType: []*descriptorpb.DescriptorProto{{Name: new("Source"), Field: []*descriptorpb.FieldDescriptorProto{{
			Name: new("file_name"), Number: new(int32(1)), Type: descriptorpb.FieldDescriptorProto_TYPE_STRING.Enum(),
		}}}},
	}}})
	return client.Custom(c, "Source", client.Codec[*sourcecontextpb.SourceContext]{
		SchemaID: 40, TemplateID: 1, Descriptors: descriptors, Message: "compat.Source",
		Append: func(dst []byte, s *sourcecontextpb.SourceContext) ([]byte, error) {
			return proto.MarshalOptions{}.MarshalAppend(dst, s)
		},
		Unmarshal: func(data []byte) (*sourcecontextpb.SourceContext, error) {
			s := new(sourcecontextpb.SourceContext)
			return s, proto.Unmarshal(data, s)
		},
	})
}

func fills(c *client.Client) *client.Type[uint32] {
	return client.Custom(c, "Fill", client.Codec[uint32]{
		SchemaID: 41, TemplateID: 2,
		Append:    func(dst []byte, qty uint32) ([]byte, error) { return binary.BigEndian.AppendUint32(dst, qty), nil },
		Unmarshal: func(data []byte) (uint32, error) { return binary.BigEndian.Uint32(data), nil },
	})
}

func typedTopic(name string) message.Topic { return message.MustParseTopic(name + "/desk/typed/1") }

// publishTyped publishes a value in each encoding.
func publishTyped(t *testing.T, c *client.Client) {
	ctx := st.Context(t)
	st.Publish(t, c, message.New(typedTopic("Blob"), message.Bytes([]byte{0, 1, 255})))
	must(client.DTO[order](c, "Order").Publish(ctx, typedTopic("Order"), anOrder))(t)
	must(client.SBE[quote.Quote](c).Publish(ctx, typedTopic("Quote"), aQuote))(t)
	must(sources(c).Publish(ctx, typedTopic("Source"), &sourcecontextpb.SourceContext{FileName: "shop.proto"}))(t)
	must(fills(c).Publish(ctx, typedTopic("Fill"), 70000))(t)
}

// checkTyped reads what publishTyped wrote.
func checkTyped(t *testing.T, c *client.Client) {
	value := func(name string) message.Message {
		m, found, err := c.Get(st.Context(t), typedTopic(name))
		st.Check(t, err)
		same(t, name+" is cached", found, true)
		return m
	}
	same(t, "bytes", string(value("Blob").Payload().Bytes()), "\x00\x01\xff")
	if diff := cmp.Diff(anOrder, must(client.DTO[order](c, "Order").Decode(value("Order")))(t)); diff != "" {
		t.Fatal(diff)
	}
	same(t, "the SBE value", must(client.SBE[quote.Quote](c).Decode(value("Quote")))(t), aQuote)
	same(t, "the Protobuf value", must(sources(c).Decode(value("Source")))(t).GetFileName(), "shop.proto")
	same(t, "the custom value", must(fills(c).Decode(value("Fill")))(t), 70000)
}

// storeTypes also leaves a type with an earlier version, and a retired one.
func storeTypes(t *testing.T, c *client.Client) {
	type earlier struct {
		Item string `json:"item"`
	}
	ctx := st.Context(t)
	must(client.DTO[earlier](c, "Order").Publish(ctx, message.MustParseTopic("Order/desk/typed/earlier"), earlier{"jam"}))(t)
	publishTyped(t, c)
	st.Publish(t, c, st.JSON("Typo/desk/typed/1", `true`))
	must(c.RetireType(ctx, "Typo"))(t)
}
