package message

import "time"

// Envelope is a message's identity and labels. Publishers and nodes write
// these fields, so they prove nothing about where a message came from. A zero
// field is unset.
type Envelope struct {
	_ [0]func()

	// ID names one logical message; retries and transforms keep it.
	ID string `json:"id,omitempty"`
	// TraceID is shared by everything that follows from one request.
	TraceID string `json:"traceId,omitempty"`
	// CorrelationID is the parent's ID on the parts of a split.
	CorrelationID string `json:"correlationId,omitempty"`
	// Timestamp is when the message was created.
	Timestamp time.Time `json:"timestamp,omitzero"`
	// Metadata holds free labels.
	Metadata Metadata `json:"metadata,omitzero"`

	// SequenceID, SequenceNumber (from 1) and SequenceSize place a part in its
	// split group. The place in the bus order is in the Header.
	SequenceID     string `json:"sequenceId,omitempty"`
	SequenceNumber int    `json:"sequenceNumber,omitempty"`
	SequenceSize   int    `json:"sequenceSize,omitempty"`

	// Expiration is when workflows start dropping the message, in milliseconds
	// since the Unix epoch. Zero or less is never.
	Expiration int64 `json:"expiration,omitempty"`

	// These are carried along and change nothing; each edge clears ControlMessage.
	Priority        int    `json:"priority,omitempty"`
	ReplyTo         string `json:"replyTo,omitempty"`
	FormatIndicator string `json:"formatIndicator,omitempty"`
	RetryCount      int    `json:"retryCount,omitempty"`
	ControlMessage  bool   `json:"controlMessage,omitempty"`

	// OrigDest, FailureReason and ExceptionDetail say where and why a message failed.
	OrigDest        string `json:"origDest,omitempty"`
	FailureReason   string `json:"failureReason,omitempty"`
	ExceptionDetail string `json:"exceptionDetail,omitempty"`
}

// IsZero reports whether no field is set.
func (e Envelope) IsZero() bool {
	return e.ID == "" && e.TraceID == "" && e.CorrelationID == "" && e.Timestamp.IsZero() && e.Metadata.IsZero() &&
		e.SequenceID == "" && e.SequenceNumber == 0 && e.SequenceSize == 0 && e.Expiration == 0 &&
		e.Priority == 0 && e.ReplyTo == "" && e.FormatIndicator == "" && e.RetryCount == 0 && !e.ControlMessage &&
		e.OrigDest == "" && e.FailureReason == "" && e.ExceptionDetail == ""
}
