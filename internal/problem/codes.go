package problem

// Code tells programs what kind of thing went wrong. Codes cross the wire, so
// one is never renamed or reused.
type Code string

// The catalogue of codes.
const (
	// What a person wrote is wrong. Commands exit with 2.
	Usage             Code = "usage"
	InvalidFile       Code = "invalid-file"
	InvalidWorkflow   Code = "invalid-workflow"
	InvalidExpression Code = "invalid-expression"
	InvalidTopic      Code = "invalid-topic"

	// The bus refused a request.
	InvalidMessage Code = "invalid-message"
	TooLarge       Code = "too-large"
	Conflict       Code = "conflict"
	NotFound       Code = "not-found"
	Forbidden      Code = "forbidden"
	LimitReached   Code = "limit-reached"
	CacheFull      Code = "cache-full"
	DiskFull       Code = "disk-full"
	OutcomeUnknown Code = "outcome-unknown"
	PositionLost   Code = "position-lost"
	TypeRetired    Code = "type-retired"
	NotLeader      Code = "not-leader"
	Rejected       Code = "rejected"
	TimedOut       Code = "timed-out"

	// The connection or the server is at fault.
	Protocol    Code = "protocol"
	Unavailable Code = "unavailable"
	Closed      Code = "closed"
	Corrupt     Code = "corrupt"
	Storage     Code = "storage"
	Internal    Code = "internal"

	// A message failed in a workflow.
	Evaluation Code = "evaluation"
	NodeFailed Code = "node-failed"
)
