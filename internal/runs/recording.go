package runs

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/message"
)

// note adds an entry to the trace, if its kind's allowance has room.
func (x *execution) note(e entry) (kept bool) {
	if e.at.IsZero() {
		e.at = time.Now()
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	most, used := allowances[e.kind], &x.used[e.kind]
	if e.kind == kindResult && x.parentID != "" {
		most = childResults
	}
	fits := func() bool {
		return most.count == 0 || used.count < most.count && int(used.bytes)+len(e.text)+len(e.data) <= int(most.bytes)
	}
	if !fits() && (e.kind == kindResult || e.kind == kindAsked) {
		e.data = nil
	}
	if kept = fits(); !kept {
		if e.kind != kindOutput {
			e.node = 0
		}
		if e = (entry{kind: kindCut, at: e.at, node: e.node, number: uint64(e.kind)}); slices.Contains(x.cuts, [2]int{int(e.number), e.node}) {
			return false
		}
	}
	x.count(&e)
	x.trace = e.append(x.trace, x.created)
	return kept
}

func (x *execution) count(e *entry) {
	x.used[e.kind].count++
	x.used[e.kind].bytes += int32(len(e.text) + len(e.data))
	if e.kind == kindCut {
		x.cuts = append(x.cuts, [2]int{int(e.number), e.node})
	}
}

func jsonOf(payload message.Payload) []byte {
	text, err := payload.JSON()
	if err != nil {
		return nil
	}
	return text
}

func (x *execution) options() engine.Options {
	places := x.program.places
	return engine.Options{
		ExecutionID: x.id, Start: message.JSON(x.start), Host: x, Stepwise: true, Groups: x.service.groups,
		MaxPayloadBytes: cmp.Or(x.service.maxPayloadBytes, engine.NoLimit), Tracer: x.service.tracer, Trace: x.ownPlace(), Sources: x.sources,
		OnStatus: func(status engine.NodeStatus) {
			e := entry{kind: kindTask, at: status.Started, node: places[status.Node], number: uint64(status.Status)}
			if status.Status.Ended() {
				e.at = status.Ended
			}
			if status.Node.Type.Category == node.Terminal {
				e.number |= terminalMark
			}
			if f := status.Failure; f != nil && f.Node == status.Node {
				e.text = runner.Brief(node.Detail(f.Err))
			}
			if !status.Notes.IsZero() {
				e.data = status.Notes.AppendJSON(nil)
			}
			x.note(e)
		},
		OnResult: func(terminal *engine.Node, result node.Item) {
			x.note(entry{kind: kindResult, node: places[terminal], data: jsonOf(result.Message.Payload()), text: x.ownLookups(result.Lookups)})
		},
		OnOutput: func(from *engine.Node, port string, output node.Item) {
			e := entry{kind: kindOutput, node: places[from], text: port}
			if size := output.Message.Payload().Size(); size > int(allowances[kindOutput].bytes) {
				e.data = output.Message.Payload().Bytes() // too large to be kept, so not worth encoding
			} else {
				e.data = make(node.Encoder, 0, size+256).Item(&output)
			}
			x.note(e)
		},
		OnLog: func(line engine.LogEntry) {
			x.note(entry{kind: kindLine, at: line.Time, node: places[line.Node], number: uint64(line.Level), text: line.Text})
		},
		OnPark: func(r engine.Record) {
			if x.note(entry{kind: kindAsked, node: x.place(r.NodeID), number: r.Ticket, text: r.Wait.Signal, data: jsonOf(r.Item.Message.Payload())}) {
				x.expect(r.Ticket, r.Due)
			}
		},
		OnDeadLetter: func(letter engine.DeadLetter) {
			x.Bury(x.id, &letter)
			x.note(entry{kind: kindLetter, node: x.place(letter.NodeID)})
			x.note(entry{kind: kindLine, node: x.place(letter.NodeID), number: uint64(slog.LevelWarn), text: "kept message " + letter.Message.Envelope().ID + " as a dead letter"})
		},
	}
}

// ownLookups encodes those that the parent has yet to hear of.
func (x *execution) ownLookups(all []uint64) string {
	if x.parentID == "" || len(all) == len(x.sources.Lookups) {
		return ""
	}
	return string(node.Encoder(nil).Numbers(slices.DeleteFunc(slices.Clone(all), func(n uint64) bool {
		_, inherited := slices.BinarySearch(x.sources.Lookups, n)
		return inherited
	})))
}

func (x *execution) expect(ticket uint64, until time.Time) {
	if x.asked == nil {
		x.asked = map[uint64]time.Time{}
	}
	x.asked[ticket] = until
}

func (x *execution) noteLapses() {
	if len(x.asked) == 0 {
		return
	}
	for _, ticket := range slices.Sorted(maps.Keys(x.asked)) {
		if !x.run.Awaits(ticket) {
			state := Expired
			if time.Now().Before(x.asked[ticket]) {
				state = Cancelled
			}
			x.note(entry{kind: kindSettled, number: ticket, text: state})
			delete(x.asked, ticket)
		}
	}
}

func (x *execution) written() []byte {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.trace
}

// show lets readers see the trace as far as it has been committed.
func (x *execution) show(length int) {
	x.mu.Lock()
	from, trace := x.stored, x.trace[:length]
	if x.stored = length; x.changed != nil && length > from {
		close(x.changed)
		x.changed = nil
	}
	x.mu.Unlock()
	if from == 0 {
		x.service.started.Add(1)
	}
	x.service.announce(&x.heading, trace, from)
}

// read returns the committed trace, or nil if there is none yet.
func (x *execution) read() []byte {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.stored == 0 {
		return nil
	}
	return x.trace[:x.stored:x.stored]
}

// next returns a channel that is closed when more of the trace is committed.
func (x *execution) next() <-chan struct{} {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.changed == nil {
		x.changed = make(chan struct{})
	}
	return x.changed
}
