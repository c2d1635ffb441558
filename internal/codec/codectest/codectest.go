// Package codectest makes Protobuf descriptor sets for tests, which have no protoc.
package codectest

import (
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Shop is the text of a descriptor set with the message shop.Order.
const Shop = `file { name: "shop.proto" package: "shop" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
  message_type { name: "Order"
    field { name: "order_id" number: 1 type: TYPE_STRING }
    field { name: "qty" number: 2 type: TYPE_INT64 }
    field { name: "price" number: 3 type: TYPE_DOUBLE }
    field { name: "side" number: 4 type_name: ".shop.Side" }
    field { name: "legs" number: 5 label: LABEL_REPEATED type_name: ".shop.Order" }
    field { name: "placed" number: 6 type_name: ".google.protobuf.Timestamp" }
    # more fields
  }
  enum_type { name: "Side" value { name: "BUY" number: 0 } value { name: "SELL" number: 1 } }
}`

// Descriptors returns the bytes of a descriptor set that is written as text.
func Descriptors(t testing.TB, text string) []byte {
	t.Helper()
	var set descriptorpb.FileDescriptorSet
	if err := prototext.Unmarshal([]byte(text), &set); err != nil {
		t.Fatal(err)
	}
	data, err := proto.Marshal(&set)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
