package engine

import (
	"strconv"

	"github.com/ordo-bus/ordo/internal/node"
)

// A saved run is a set of named pieces. A name starts with one of these letters.
const (
	headPiece     = 'h' // the run's own fields, and each node's status
	messagePiece  = 'm' // an unfinished message, which never changes; by ticket
	progressPiece = 'p' // how far its node is with it, once that has begun
	entryPiece    = 'e' // a key in a node's memory, with its value; by serial
	heldPiece     = 'b' // a batch of the messages held under that key
	timerPiece    = 't' // by serial
	splitPiece    = 's' // an open split; by key
	letterPiece   = 'l' // a dead letter that keeps a split open; by ticket
)

func pieceName(kind byte, number uint64) string {
	return string(strconv.AppendUint(append(make([]byte, 0, 24), kind), number, 10))
}

func heldPieceName(serial uint64, batch int32) string {
	return pieceName(heldPiece, serial) + "." + strconv.Itoa(int(batch))
}

func splitPieceName(key node.Seed) string { return string(key.AppendHex([]byte{splitPiece})) }
