package message

import (
	"fmt"
	"strings"
)

// Header is what the bus knows of a message. Times are nanoseconds since the
// Unix epoch.
type Header struct {
	_ [0]func()

	// Topic holds the type's name, topicSource, topicGroup and topicId.
	Topic Topic

	// SequenceNumber is the message's place in the bus order, from 1. Set by the server.
	SequenceNumber uint64
	// SequencerNanoTime is when the sequencer took it; it never falls. Set by the server.
	SequencerNanoTime int64
	// RelayNanoTime is when the relay that delivered it received or reloaded it.
	RelayNanoTime int64

	// ApplicationName is the publisher's name. Set by the server.
	ApplicationName string
	// ApplicationSequenceNumber is the publisher's own count. The client fills it in when zero.
	ApplicationSequenceNumber uint64
	// PublicationNanoTime is the publisher's own time. The client fills it in when zero.
	PublicationNanoTime int64
	// CauseSequenceNumber is the earlier message that led to this one, or 0.
	CauseSequenceNumber uint64

	// ApplicationID is the number registered for ApplicationName. Set by the server.
	ApplicationID uint32
	// PayloadSchemaID and PayloadTemplateID are the pair registered for Topic.Type.
	PayloadSchemaID   uint32
	PayloadTemplateID uint32

	// MessageType says how the message was delivered.
	MessageType Delivery
	// CacheMode says how the cache treats it.
	CacheMode CacheMode
	// Voided marks a message that takes its topic out of the cache.
	Voided bool
	// Editable lets others ask for changes to the value.
	Editable bool
}

// Delivery is how a message reached a subscriber.
type Delivery uint8

// The ways a message is delivered. More may come.
const (
	Live   Delivery = iota // from the stream, now or replayed
	Cached                 // from a snapshot of the cache
)

var deliveryNames = []string{"LIVE", "CACHED"}

// String returns LIVE or CACHED.
func (d Delivery) String() string { return enumName(deliveryNames, uint8(d)) }

// MarshalText returns the name.
func (d Delivery) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a name in any letter case.
func (d *Delivery) UnmarshalText(text []byte) error {
	return parseEnum("message type", deliveryNames, text, (*uint8)(d))
}

// CacheMode is how the last-value cache treats a message.
type CacheMode uint8

// The cache modes. More may come.
const (
	Cache        CacheMode = iota // kept until replaced, voided or evicted
	CacheForever                  // kept until replaced or voided
	DoNotCache                    // delivered, leaving the cached value alone
)

var cacheModeNames = []string{"CACHE", "CACHE_FOREVER", "DO_NOT_CACHE"}

// String returns CACHE, CACHE_FOREVER or DO_NOT_CACHE.
func (c CacheMode) String() string { return enumName(cacheModeNames, uint8(c)) }

// MarshalText returns the name.
func (c CacheMode) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads a name in any letter case, with - or _ between words.
func (c *CacheMode) UnmarshalText(text []byte) error {
	return parseEnum("cache mode", cacheModeNames, text, (*uint8)(c))
}

func enumName(names []string, value uint8) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("UNKNOWN_%d", value)
}

func parseEnum(what string, names []string, text []byte, into *uint8) error {
	word := strings.ReplaceAll(string(text), "-", "_")
	for i, name := range names {
		if strings.EqualFold(word, name) {
			*into = uint8(i)
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a %s; use one of %s", text, what, strings.Join(names, ", "))
}
