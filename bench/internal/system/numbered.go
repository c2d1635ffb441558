package system

import "strconv"

// numberedJSON is an object that begins with a number and its complement, as in {"head":41,"tail":-42.
// Going on to the next number changes a few digits in place, which is far cheaper than formatting.
type numberedJSON struct {
	number           uint64
	text             []byte
	headEnd, tailEnd int
	end              func(text []byte) []byte
}

func newNumberedJSON(end func(text []byte) []byte) numberedJSON {
	j := numberedJSON{end: end}
	j.set(0)
	return j
}

func (j *numberedJSON) set(number uint64) {
	if number != j.number+1 || !increment(j.text[:j.headEnd]) || !increment(j.text[:j.tailEnd]) {
		text := strconv.AppendUint(append(j.text[:0], `{"head":`...), number, 10)
		j.headEnd = len(text)
		text = strconv.AppendInt(append(text, `,"tail":`...), int64(^number), 10)
		j.tailEnd = len(text)
		j.text = j.end(text)
	}
	j.number = number
}

// increment adds one to the digits that end text. It is false if they need one more place.
func increment(text []byte) bool {
	i := len(text) - 1
	for ; text[i] == '9'; i-- {
		text[i] = '0'
	}
	if text[i] < '0' || text[i] > '9' {
		return false
	}
	text[i]++
	return true
}
