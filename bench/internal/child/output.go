package child

import (
	"bytes"
	"regexp"
	"sync"
)

const keptOutputBytes = 4096

// output keeps the end of what a process prints and spots its ready line.
type output struct {
	ready chan string

	mu      sync.Mutex
	awaited *regexp.Regexp // nil once seen
	recent  []byte
}

func newOutput(ready *regexp.Regexp) *output {
	return &output{ready: make(chan string, 1), awaited: ready}
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.recent = append(o.recent, data...)
	if o.awaited != nil {
		// Half a line could match with half a port number.
		wholeLines := o.recent[:bytes.LastIndexByte(o.recent, '\n')+1]
		if groups := o.awaited.FindSubmatch(wholeLines); groups != nil {
			o.ready <- string(groups[len(groups)-1])
			o.awaited = nil
		}
	}
	o.recent = o.recent[max(0, len(o.recent)-keptOutputBytes):]
	return len(data), nil
}

func (o *output) tail() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(bytes.TrimSpace(o.recent))
}
