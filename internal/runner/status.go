package runner

// The states of a workflow.
const (
	Running = "RUNNING" // it reads the bus
	Waiting = "WAITING" // it has stored all that it may, and reads on when it has less
	Stopped = "STOPPED" // on an error, with its position kept
	Ready   = "READY"   // it has no BUS_TRIGGER
)

// Status describes a workflow.
type Status struct {
	SessionID  string `json:"sessionId"`
	WorkflowID string `json:"workflowId"`
	Version    int    `json:"version"`
	State      string `json:"state"`
	// Position is how far it has stored what it made of the bus, and Lag how much of the journal lies beyond.
	Position uint64 `json:"position"`
	Lag      uint64 `json:"lag"`
	Outputs  uint64 `json:"outputs"`
	// Unfinished counts the messages up to Position that wait inside it, or that a node holds.
	Unfinished  int   `json:"unfinished"`
	StateBytes  int64 `json:"stateBytes"`
	DeadLetters int   `json:"deadLetters"`
	// Error says why it is STOPPED or WAITING, and StoppedAt which message was at fault, if any.
	Error     string `json:"error,omitempty"`
	StoppedAt uint64 `json:"stoppedAt,omitempty"`
}

// Workflows describes every workflow, by session and id.
func (r *Runner) Workflows() []Status {
	all, _ := r.Survey()
	return all
}

// Survey is Workflows, with the sequence number that all lags are counted from.
// That is read last, so no lag at all means that no workflow has anything to read.
func (r *Runner) Survey() (all []Status, latest uint64) {
	workflows := r.all()
	all = make([]Status, len(workflows))
	for i, w := range workflows {
		all[i] = r.describe(w)
	}
	head, _ := r.bus.Relay.Head()
	for i, w := range workflows {
		w.measureLag(&all[i], head.Sequence)
	}
	return all, head.Sequence
}

// describe leaves the lag out.
func (r *Runner) describe(w *workflow) Status {
	s := Status{SessionID: w.stored.SessionID, WorkflowID: w.stored.WorkflowID, Version: w.stored.Version, State: Ready}
	if w.broken != nil {
		s.State, s.Error = Stopped, w.broken.Error()
	} else if w.worker != nil {
		w.worker.describe(&s)
	}
	usage := r.ledger.Usage(w.stored.owner())
	s.StateBytes, s.DeadLetters = usage.StateBytes, usage.Letters
	return s
}

func (w *workflow) measureLag(s *Status, latest uint64) {
	if w.broken == nil && w.worker != nil {
		s.Lag = latest - s.Position
	}
}
