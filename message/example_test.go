package message_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/ordo-bus/ordo/message"
)

func ExampleNew() {
	payload, err := message.Marshal(map[string]float64{"bid": 1.0841})
	if err != nil {
		log.Fatal(err)
	}
	quote := message.New(message.MustParseTopic("Quote/ebs/fx/EUR/USD"), payload).WithCacheMode(message.CacheForever)
	fmt.Println(quote.Topic().ID, quote.Header().CacheMode, quote.Payload())
	// Output: EUR/USD CACHE_FOREVER {"bid":1.0841}
}

func ExampleParseTopic() {
	topic, err := message.ParseTopic("Quote/ebs/fx/EUR/USD")
	fmt.Println(topic.Type, topic.Source, topic.Group, topic.ID, err)
	_, err = message.ParseTopic("Quote/ebs")
	fmt.Println(err)
	// Output:
	// Quote ebs fx EUR/USD <nil>
	// topic "Quote/ebs" has no group; write Type/source/group/id
}

func ExampleFilter_Matches() {
	filter, err := message.ParseFilter("Quote/*/fx")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(filter.Matches(message.MustParseTopic("Quote/ebs/fx/EUR/USD")))
	fmt.Println(filter.Matches(message.MustParseTopic("Quote/lse/shares/VOD")))
	// Output:
	// true
	// false
}

func ExamplePayload_Decode() {
	var order struct {
		ID    int64
		Price json.Number
	}
	err := message.JSON([]byte(`{"id":9007199254740993,"price":1.10}`)).Decode(&order)
	fmt.Println(order.ID, order.Price, err)
	// Output: 9007199254740993 1.10 <nil>
}

func ExampleMetadata() {
	order := message.New(message.MustParseTopic("Order/web/eu/17"), message.JSON([]byte(`{}`)))
	order = order.WithMetadata(order.Metadata().WithText("channel", "phone"))
	fmt.Println(order.Metadata().Text("channel"))
	// Output: phone true
}

func ExampleMessage_Because() {
	var order message.Message // as a subscription would give it
	if err := json.Unmarshal([]byte(`{"topic":"Order/web/eu/17","header":{"sequenceNumber":42},"traceId":"t-17"}`), &order); err != nil {
		log.Fatal(err)
	}
	invoice := message.New(message.MustParseTopic("Invoice/web/eu/17"), message.JSON([]byte(`{"total":40}`))).Because(order)
	fmt.Println(invoice.Header().CauseSequenceNumber, invoice.Envelope().TraceID)
	// Output: 42 t-17
}
