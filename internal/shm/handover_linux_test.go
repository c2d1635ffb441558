package shm

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ordo-bus/ordo/internal/idle"
)

func TestOnlyADirectLocalClientOfThisLayoutGetsAnOffer(t *testing.T) {
	client, server := sockets(t)
	other, _ := sockets(t)
	for _, requested := range []string{"", "2" + strings.TrimPrefix(Request(client), layout), Request(other)} {
		if NewOffer(server, requested) != nil {
			t.Errorf("%q got an offer", requested)
		}
	}
	here, there := &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1}, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 2), Port: 2}
	if request(here, there) != "" || request(here, here) == "" {
		t.Errorf("another machine is asked %q, and this one %q", request(here, there), request(here, here))
	}
}

// failedHandOvers are ways for an offer to go wrong, each of which returns what the client is told.
func failedHandOvers(t *testing.T) map[string]func(*Offer) string {
	return map[string]func(*Offer) string{
		"nonsense":     func(*Offer) string { return "what" },
		"no such name": func(o *Offer) string { return "x" + o.Text() },
		"wrong proof":  func(o *Offer) string { return o.name + " " + o.ticket + " " + o.name },
		"wrong ticket": func(o *Offer) string { return o.name + " " + o.name + " " + o.proof },
		"a stranger calls first": func(o *Offer) string {
			stranger, err := net.Dial("unix", namePrefix+o.name)
			check(t, err)
			defer stranger.Close()
			_, err = io.WriteString(stranger, o.name)
			check(t, err)
			if got, _ := io.ReadAll(stranger); len(got) > 0 {
				t.Errorf("the stranger was told %q", got)
			}
			return o.Text()
		},
	}
}

func TestAFailedHandOverLeavesTheSocketWorking(t *testing.T) {
	for name, reaches := range failedHandOvers(t) {
		client, server := negotiate(t, reaches)
		_, nearTCP := client.(*net.TCPConn)
		_, farTCP := server.(*net.TCPConn)
		if !nearTCP || !farTCP {
			t.Fatalf("%s: the ends are %T and %T", name, client, server)
		}
		_, err := io.WriteString(client, "hello")
		check(t, errors.Join(err, client.Close()))
		if got, err := io.ReadAll(server); string(got) != "hello" {
			t.Errorf("%s: the server read %q, %v", name, got, err)
		}
	}
}

func TestAClientThatLeavesOrLiesInTheHandOverIsDropped(t *testing.T) {
	for _, verdict := range []string{"", string(taken), "?"} {
		client, server := sockets(t)
		offer := NewOffer(server, Request(client))
		_, err := io.WriteString(client, verdict)
		check(t, errors.Join(err, client.Close()))
		if conn, err := offer.Settle(); err == nil || conn != server {
			t.Errorf("after %q the server has %T, %v", verdict, conn, err)
		}
	}
}

func TestAClientCannotResizeTheMemory(t *testing.T) {
	client, server := sockets(t)
	offer := NewOffer(server, Request(client))
	var settling sync.WaitGroup
	defer settling.Wait()
	defer client.Close()
	settling.Go(func() { _, _ = offer.Settle() })
	link, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: namePrefix + offer.name})
	check(t, err)
	defer link.Close()
	_, err = io.WriteString(link, offer.ticket)
	check(t, err)
	control := make([]byte, unix.CmsgSpace(2*4))
	_, _, _, _, err = link.ReadMsgUnix(make([]byte, 100), control)
	check(t, err)
	messages, err := unix.ParseSocketControlMessage(control)
	check(t, err)
	files, err := unix.ParseUnixRights(&messages[0])
	check(t, err)
	defer unix.Close(files[0])
	defer unix.Close(files[1])
	for _, size := range []int64{0, 1 << 30} {
		if err := unix.Ftruncate(files[0], size); !errors.Is(err, unix.EPERM) {
			t.Errorf("a change to %d bytes gave %v", size, err)
		}
	}
}

// The seals allow a hole, which reads as zeros.
func TestAHoleInTheMemorySpoilsOnlyTheConnection(t *testing.T) {
	client, server := pair(t, idle.Park)
	data := make([]byte, 10)
	client.WriteAtOnce(data)
	_, err := server.Read(data)
	check(t, err)
	check(t, unix.Madvise(client.all(), unix.MADV_REMOVE))
	if _, err := server.Read(data); server.WriteAtOnce(data) != len(data) || !errors.Is(err, errScribbled) {
		t.Errorf("a read gave %v, or a write failed", err)
	}
}

func TestNoFileOrMappingIsLeft(t *testing.T) {
	files := func() int {
		all, err := os.ReadDir("/proc/self/fd")
		check(t, err)
		return len(all)
	}
	sockets(t)                                       // which starts the poller
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // or finalizers would hide a leak
	eventually(t, "earlier tests have let go", func() bool { return Mappings(t) == 0 })
	before := files()
	t.Run("in use", func(t *testing.T) {
		if pair(t, idle.Park); Mappings(t) != 2 || files() > before+2*3 {
			t.Errorf("two ends have %d mappings and %d files", Mappings(t), files()-before)
		}
		for _, reaches := range failedHandOvers(t) {
			negotiate(t, reaches)
		}
	})
	eventually(t, "none is left", func() bool { return Mappings(t) == 0 && files() <= before })
}
