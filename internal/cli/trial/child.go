package trial

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

// child is one process of a member's.
type child struct {
	*exec.Cmd
	member  *member
	ended   chan struct{}
	endedAt time.Time // set, like ProcessState, before ended is closed
}

// startChild sends the child to exits when it ends, unless the trial is over.
func startChild(m *member, folder string, exits chan<- *child, over <-chan struct{}) (*child, error) {
	log, err := os.OpenFile(m.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	c := &child{Cmd: exec.Command(m.program, m.args...), member: m, ended: make(chan struct{})}
	c.Env, c.Stdout, c.Stderr = m.environment, log, log
	if !m.isNode { // a node stays where the user is, for the paths in its settings and workflows
		c.Dir = folder
	}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		untie, err := startTied(c.Cmd)
		if started <- err; err != nil {
			return
		}
		_ = c.Wait() // ProcessState has the outcome
		c.endedAt = time.Now()
		untie()
		close(c.ended)
		select {
		case exits <- c:
		case <-over:
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return c, nil
}

// lastLine returns the end of a log, which is where a process says why it gave up.
func lastLine(path string) string {
	const mostBytes = 1024
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	_, _ = file.Seek(-mostBytes, io.SeekEnd) // a shorter file is read from its start
	tail, _ := io.ReadAll(io.LimitReader(file, mostBytes))
	return lastOf(string(tail))
}

func lastOf(lines string) string {
	if lines = strings.TrimSpace(lines); lines == "" {
		return "(nothing)"
	}
	return lines[strings.LastIndexByte(lines, '\n')+1:]
}
