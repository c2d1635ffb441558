package wire

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/ordo-bus/ordo/internal/problem"
)

// The protocol starts as an HTTP upgrade. Numbers in headers are decimal.
const (
	Path     = "/api/bus/connect"
	Protocol = "ordo/1"

	HeaderApplication = "Ordo-Application" // percent-encoded; the answer has the name that the key allows
	HeaderFence       = "Ordo-Fence"       // a leader's fencing number
	HeaderBus         = "Ordo-Bus"
	HeaderEpoch       = "Ordo-Epoch"
	HeaderMaxMessage  = "Ordo-Max-Message-Bytes"
)

// Kind says what a frame holds.
type Kind uint8

// Frames from a client.
const (
	KindOpen      Kind = 1 // Open
	KindPublish   Kind = 2 // PublishHeader, records
	KindRegister  Kind = 3 // Register
	KindClose     Kind = 4 // empty: the publisher will resend nothing
	KindSubscribe Kind = 5 // Subscribe
	KindAskLast   Kind = 6 // empty
	KindCall      Kind = 7 // a method and its JSON
	KindHandled   Kind = 8 // a sequence number, and whether it answers KindWait
)

// Frames from a server. A client passes over kinds that it does not know.
const (
	KindError       Kind = 64 // a problem; it ends the request
	KindHeartbeat   Kind = 65 // empty
	KindNames       Kind = 66 // Name, repeated
	KindOpened      Kind = 67 // Opened
	KindAck         Kind = 68 // the frame's first number, then Outcome, repeated
	KindRegistered  Kind = 69 // the name, then a problem if it was refused
	KindLast        Kind = 70 // a number
	KindCached      Kind = 71 // an i64 relay time and a record, repeated
	KindSnapshotEnd Kind = 72 // the snapshot's sequence number
	KindLive        Kind = 73 // LiveHeader, records
	KindEnd         Kind = 74 // empty: the request is done
	KindAnswer      Kind = 75 // a problem if the call was refused, and JSON
	KindWait        Kind = 76 // empty: nothing more comes until the client has handled all this
)

const (
	// FrameHeaderSize is a u32 body length and a kind.
	FrameHeaderSize = 5
	// FrameSlack is how much a frame may exceed the largest message.
	FrameSlack = 1 << 20
	// MaxRequestBytes bounds every frame from a client but a publisher's. The longest list of filters fits.
	MaxRequestBytes = 2 << 20
	// MaxMessageCeiling is the most that the largest message can be set to.
	MaxMessageCeiling = 512 << 20
)

// BeginFrame appends a frame's header; EndFrame completes it once the body follows.
func BeginFrame(dst []byte, kind Kind) (_ []byte, start int) {
	return append(dst, 0, 0, 0, 0, byte(kind)), len(dst)
}

// EndFrame sets the length of the frame that runs from start to the end of dst.
func EndFrame(dst []byte, start int) []byte {
	le.PutUint32(dst[start:], uint32(len(dst)-start-FrameHeaderSize))
	return dst
}

// AppendFrame appends a frame whose body is these numbers.
func AppendFrame(dst []byte, kind Kind, numbers ...uint64) []byte {
	dst, start := BeginFrame(dst, kind)
	for _, n := range numbers {
		dst = AppendUint(dst, n)
	}
	return EndFrame(dst, start)
}

// Frames yields the kind and body of whole frames that this process made.
func Frames(frames []byte) iter.Seq2[Kind, []byte] {
	return func(yield func(Kind, []byte) bool) {
		for len(frames) > 0 {
			end := FrameHeaderSize + int(le.Uint32(frames))
			if !yield(Kind(frames[4]), frames[FrameHeaderSize:end]) {
				return
			}
			frames = frames[end:]
		}
	}
}

const (
	firstReadBuffer = 4 << 10
	usualReadBuffer = 256 << 10
)

// FrameReader reads frames from a stream. Its buffer grows with the bytes that
// really arrive, so an idle or lying peer costs little.
type FrameReader struct {
	// MaxBody is the longest body accepted.
	MaxBody int
	// Admit, if set, is asked before a body larger than the usual buffer is read.
	Admit func(size int) error

	source     io.Reader
	buf        []byte
	start, end int
	keep       bool
	filled     bool // the last read left no room, so more is probably waiting
	// A burst is what arrives between two waits. These count the present one so far, and the one before.
	burst, lastBurst int
}

// NewFrameReader returns a reader of frames up to maxBody bytes.
func NewFrameReader(source io.Reader, maxBody int) *FrameReader {
	return &FrameReader{source: source, MaxBody: maxBody}
}

// Keep says whether bodies from now on stay valid for ever, at the cost of new
// buffers. Otherwise, and at first, a body is valid until the next call of Next.
func (r *FrameReader) Keep(keep bool) {
	if r.keep && !keep {
		r.buf, r.start, r.end = slices.Clone(r.buf[r.start:r.end]), 0, r.end-r.start
	}
	r.keep = keep
}

// Rest returns the stream from after the last frame. The FrameReader is then spent.
func (r *FrameReader) Rest() io.Reader {
	return io.MultiReader(bytes.NewReader(r.buf[r.start:r.end]), r.source)
}

// Buffered reports whether bytes beyond the last frame have already arrived.
func (r *FrameReader) Buffered() bool { return r.end > r.start }

// Ready reports whether Next can return without reading.
func (r *FrameReader) Ready() bool {
	have := r.end - r.start - FrameHeaderSize
	return have >= 0 && uint64(have) >= uint64(le.Uint32(r.buf[r.start:]))
}

// Next returns the next frame, or io.EOF if the stream ended between frames.
// After a time-out it can be called again.
func (r *FrameReader) Next() (Kind, []byte, error) {
	if err := r.fill(FrameHeaderSize); err != nil {
		return 0, nil, err
	}
	size := uint64(le.Uint32(r.buf[r.start:]))
	if size > uint64(r.MaxBody) {
		return 0, nil, problem.New(problem.TooLarge, "a frame of %d bytes is over the limit of %d", size, r.MaxBody).
			Fix("send less at a time, or raise bus.max-message-bytes")
	}
	if size > usualReadBuffer && r.Admit != nil {
		if err := r.Admit(int(size)); err != nil {
			return 0, nil, err
		}
	}
	if err := r.fill(FrameHeaderSize + int(size)); err != nil {
		return 0, nil, err
	}
	kind, body := Kind(r.buf[r.start+4]), r.start+FrameHeaderSize
	r.start = body + int(size)
	return kind, r.buf[body:r.start:r.start], nil
}

func (r *FrameReader) fill(need int) error {
	for r.end-r.start < need {
		r.makeRoom(need)
		n, err := r.source.Read(r.buf[r.end:])
		r.end += n
		r.filled, r.burst = r.end == len(r.buf), r.burst+n
		if err != nil && r.end-r.start < need {
			if errors.Is(err, io.EOF) && r.Buffered() {
				return io.ErrUnexpectedEOF
			}
			return err
		}
	}
	return nil
}

func (r *FrameReader) makeRoom(need int) {
	have, size := r.end-r.start, max(len(r.buf), firstReadBuffer)
	if have == 0 && !r.filled {
		r.burst, r.lastBurst = 0, r.burst
	}
	fits := r.start+min(need, size) <= len(r.buf)
	switch {
	case need > size && have == size && (need > usualReadBuffer || !r.keep):
		if size = 4 * size; need-size < size/4 { // a last small step would hold the frame twice
			size = min(max(size, need), max(need, usualReadBuffer))
		}
	case need > usualReadBuffer:
	case !r.keep:
		if size > usualReadBuffer || r.filled {
			size = min(2*size, usualReadBuffer)
		}
	case r.burst == 0 && r.lastBurst < usualReadBuffer/2:
		// A buffer that is kept stays alive, so a light stream waits with a small one.
		size = max(firstReadBuffer, need)
	case need > size || !fits:
		size = min(max(need, firstReadBuffer, have+r.lastBurst*9/8-r.burst, have+r.burst/2), usualReadBuffer)
	}
	if size == len(r.buf) && fits && (r.keep || have > 0) {
		return
	}
	buf := r.buf
	if size != len(buf) || r.keep {
		buf = make([]byte, size)
	}
	r.buf, r.start, r.end = buf, 0, copy(buf, r.buf[r.start:r.end])
}
