package httpapi

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
)

// pacedWriter sends a long answer as it is made. It gives up on a reader that
// stalls, unless it is patient, and on any reader soon after its context ends.
type pacedWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
	patient bool
	stop    func() bool

	mu   sync.Mutex
	over bool // no deadline may be set any more
}

func newPacedWriter(ctx context.Context, w http.ResponseWriter) *pacedWriter {
	p := &pacedWriter{w: w, control: http.NewResponseController(w)}
	_ = p.control.SetReadDeadline(time.Time{}) // every real connection supports deadlines
	p.stop = context.AfterFunc(ctx, func() { p.setDeadline(time.Now().Add(farewellTime), true) })
	return p
}

func (p *pacedWriter) setDeadline(deadline time.Time, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.over {
		_ = p.control.SetWriteDeadline(deadline)
		p.over = last
	}
}

func (p *pacedWriter) Write(data []byte) (written int, err error) {
	const stepBytes = 256 << 10 // each has its own deadline, so a large message may take its time
	for written < len(data) && err == nil {
		var deadline time.Time
		if !p.patient {
			deadline = time.Now().Add(stallTime)
		}
		p.setDeadline(deadline, false)
		var n int
		n, err = p.w.Write(data[written:min(len(data), written+stepBytes)])
		written += n
	}
	if err == nil {
		err = p.control.Flush()
	}
	if err != nil {
		return written, problem.New(problem.Closed, "the reader has gone, or took nothing for %s: %w", stallTime, err)
	}
	return written, nil
}

func (p *pacedWriter) close() {
	p.stop()
	p.setDeadline(time.Now().Add(stallTime), true)
}
