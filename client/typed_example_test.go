package client_test

import (
	"context"
	"fmt"
	"log"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleDTO() {
	ctx := context.Background()
	ordo := must(server.Start(ctx, server.Options{}))
	defer ordo.Close()
	c := must(client.Connect(ctx, client.Options{Servers: []string{ordo.Addr()}}))
	defer c.Close()

	type Order struct {
		Item string `json:"item"`
		Qty  int    `json:"qty"`
	}
	orders := client.DTO[Order](c, "Order")
	must(orders.Publish(ctx, orders.Topic("shop", "eu", "1042"), Order{Item: "tea", Qty: 3}))

	s := must(c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{orders.Name()}}))
	_ = s.Run(ctx, client.Handlers{Message: orders.Handler(func(m message.Message, order Order, err error) error {
		fmt.Println(m.Topic(), order, err)
		s.Close()
		return nil
	})})
	// Output: Order/shop/eu/1042 {tea 3} <nil>
}

// Any generated Protobuf message can stand where SourceContext does.
func ExampleCustom() {
	ctx := context.Background()
	ordo := must(server.Start(ctx, server.Options{}))
	defer ordo.Close()
	c := must(client.Connect(ctx, client.Options{Servers: []string{ordo.Addr()}}))
	defer c.Close()

	type Source = sourcecontextpb.SourceContext
	described := new(Source).ProtoReflect().Descriptor()
	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(described.ParentFile())}}
	sources := client.Custom(c, "Source", client.Codec[*Source]{
		SchemaID: 40, TemplateID: 1,
		Append: func(dst []byte, s *Source) ([]byte, error) { return proto.MarshalOptions{}.MarshalAppend(dst, s) },
		Unmarshal: func(data []byte) (*Source, error) {
			s := new(Source)
			return s, proto.Unmarshal(data, s)
		},
		Descriptors: must(proto.Marshal(set)), Message: string(described.FullName()),
	})
	must(sources.Publish(ctx, sources.Topic("repo", "main", "1"), &Source{FileName: "shop.proto"}))

	for m := range must(c.Snapshot(ctx, client.SnapshotOptions{})).All() {
		fmt.Println(must(sources.Decode(m)).GetFileName(), must(c.Fields(ctx, m)))
	}
	// Output: shop.proto {"file_name":"shop.proto"}
}
