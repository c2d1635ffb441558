package system

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func repliesOf(text string) *replyReader {
	in := iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(text, " ", "\r\n")))
	return &replyReader{in: bufio.NewReaderSize(in, 16)}
}

type keptPayloads []string

func (k *keptPayloads) Deliver(payload []byte) { *k = append(*k, string(payload)) }
func (k *keptPayloads) Fail(error)             {}

const twoEntries = "*1 *2 $5 bench *2 *2 $3 7-0 *2 $1 0 $4 a b *2 $3 7-1 *2 $1 1 $1 c "

func TestEntriesAreDeliveredWhole(t *testing.T) {
	var got keptPayloads
	replies := repliesOf(twoEntries)
	lastID := deliverEntries(replies, nil, &got)
	if replies.err != nil || string(lastID) != "7-1" || !slices.Equal(got, []string{"a\r\nb", "c"}) {
		t.Errorf("got %q up to %q (error %v)", got, lastID, replies.err)
	}
}

func TestAnAnswerCutShortIsAnError(t *testing.T) {
	for length := range len(twoEntries) {
		var got keptPayloads
		replies := repliesOf(twoEntries[:length])
		if deliverEntries(replies, nil, &got); !errors.Is(replies.err, io.EOF) || len(got) > 1 {
			t.Errorf("cut at %d: got %q and error %v", length, got, replies.err)
		}
	}
}

func TestARefusalInsideATransactionIsNoticed(t *testing.T) {
	replies := repliesOf("+OK +QUEUED +QUEUED *2 $3 7-0 -OOM ")
	if replies.skip(4); replies.err == nil || !strings.Contains(replies.err.Error(), "OOM") {
		t.Errorf("got %v", replies.err)
	}
}
