package wire

import (
	"reflect"
	"testing"

	"github.com/ordo-bus/ordo/message"
)

func TestPartsHaveTheLayoutOfAMessage(t *testing.T) {
	parts, whole := reflect.TypeFor[Parts](), reflect.TypeFor[message.Message]()
	if parts.Size() != whole.Size() || parts.NumField() != whole.NumField() {
		t.Fatalf("%d bytes in %d fields, against %d in %d", parts.Size(), parts.NumField(), whole.Size(), whole.NumField())
	}
	for i := range parts.NumField() {
		ours, theirs := parts.Field(i), whole.Field(i)
		opaque := ours.Type.Kind() == reflect.UnsafePointer && theirs.Type.Kind() == reflect.Pointer
		if ours.Offset != theirs.Offset || ours.Type != theirs.Type && !opaque {
			t.Errorf("%s is a %s at %d, and %s a %s at %d", ours.Name, ours.Type, ours.Offset, theirs.Name, theirs.Type, theirs.Offset)
		}
	}
}
