package natsjournal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/problem"
)

func TestAnUnsafeStreamIsRefusedByTheNameOfItsSetting(t *testing.T) {
	t.Parallel()
	url := standalone(t)
	admin := open(t, url)
	for setting, spoil := range map[string]func(*jetstream.StreamConfig){
		"subjects":             func(c *jetstream.StreamConfig) { c.Subjects = append(c.Subjects, "orders") },
		"storage":              func(c *jetstream.StreamConfig) { c.Storage = jetstream.MemoryStorage },
		"retention":            func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy },
		"discard":              func(c *jetstream.StreamConfig) { c.Discard = jetstream.DiscardOld },
		"max_age":              func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
		"max_msgs_per_subject": func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 10 },
		"max_msg_size":         func(c *jetstream.StreamConfig) { c.MaxMsgSize = 1000 },
		"allow_atomic":         func(c *jetstream.StreamConfig) { c.AllowAtomicPublish = false },
		"allow_direct":         func(c *jetstream.StreamConfig) { c.AllowDirect = true },
		"no_ack":               func(c *jetstream.StreamConfig) { c.NoAck = true },
		"allow_rollup_hdrs":    func(c *jetstream.StreamConfig) { c.AllowRollup = true },
		"allow_msg_ttl":        func(c *jetstream.StreamConfig) { c.AllowMsgTTL = true },
		"deny_purge":           func(c *jetstream.StreamConfig) { c.DenyPurge = true },
		"persist_mode": func(c *jetstream.StreamConfig) {
			c.PersistMode, c.AllowAtomicPublish = jetstream.AsyncPersistMode, false
		},
		"sources":      func(c *jetstream.StreamConfig) { c.Sources = []*jetstream.StreamSource{{Name: "ordo"}} },
		"num_replicas": func(*jetstream.StreamConfig) {},
	} {
		options := optionsFor(url, endless)
		options.Name = "bad-" + setting[:4] + setting[len(setting)-3:]
		config := (&Journal{options: options}).streamConfig()
		spoil(&config)
		_, err := admin.js.CreateStream(patient(t), config)
		if check(t, err); setting == "num_replicas" {
			options.Replicas = 3
		}
		if _, err := Open(patient(t), options, true); !problem.Has(err, problem.Usage) || !strings.Contains(err.Error(), setting) {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func TestWhatWaitingCannotMendIsSaidAtOnce(t *testing.T) {
	t.Parallel()
	url := standalone(t)
	options := optionsFor(url, endless)
	if _, err := Open(patient(t), options, false); !errors.Is(err, ErrNoStream) {
		t.Errorf("with no stream: %v", err)
	}
	options.Replicas = 3
	if _, err := Open(patient(t), options, true); !problem.Has(err, problem.Usage) || !strings.Contains(err.Error(), "nats.replicas=1") {
		t.Errorf("on a lone server: %v", err)
	}
	_, err := open(t, url).js.CreateStream(patient(t), jetstream.StreamConfig{Name: "other", Subjects: []string{"prices.>"}})
	check(t, err)
	options.Replicas, options.Name = 1, "prices"
	if _, err := Open(patient(t), options, true); !problem.Has(err, problem.Usage) || !strings.Contains(err.Error(), "another stream takes") {
		t.Errorf("with the subjects taken: %v", err)
	}
}

func TestAServerWithoutAtomicBatchesIsRefusedBeforeAStreamIsMade(t *testing.T) {
	t.Parallel()
	url := standalone(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	go func() { // passes the server off as an older one
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		far, err := net.Dial("tcp", strings.TrimPrefix(url, "nats://"))
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(far, near); far.Close() }()
		for lines := bufio.NewScanner(far); lines.Scan(); {
			fmt.Fprint(near, strings.Replace(lines.Text(), server.VERSION, "2.9.10", 1), "\r\n")
		}
	}()
	if _, err := Open(patient(t), optionsFor("nats://"+listener.Addr().String(), endless), true); !problem.Has(err, problem.Usage) || !strings.Contains(err.Error(), "2.12 or later") {
		t.Errorf("got %v", err)
	}
	if _, err := Open(patient(t), optionsFor(url, endless), false); !errors.Is(err, ErrNoStream) {
		t.Errorf("afterwards: %v", err)
	}
}

func TestAPasswordInAURLMayHoldAnyCharacter(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t, natstest.Options{Configure: func(o *server.Options) { o.Username, o.Password = "u", "a,b@c/d %" }}).URL()
	j, err := Open(patient(t), optionsFor(strings.Replace(url, "//", "//u:a%2Cb%40c%2Fd%20%25@", 1), endless), true)
	check(t, err)
	j.Close()
}

func TestAddressesInheritTheirSchemeAndUser(t *testing.T) {
	for text, want := range map[string]string{
		"nats://a,b,c":                       "nats://a nats://b nats://c",
		"tls://u:secret@a:1, b:2/":           "tls://u:secret@a:1 tls://u:secret@b:2",
		"nats://secret@a,nats://b,[::1]:422": "nats://secret@a nats://b nats://[::1]:422",
		"a:4222":                             "",
		"http://u:secret@a":                  "",
		"nats://u:secret@a,":                 "",
		"nats://u:secret@a/stream":           "",
		"nats://u:secret@a:port":             "",
		"nats://secret:12,34@a":              "",
	} {
		servers, err := ParseURL(text)
		var got []string
		for _, u := range servers {
			got = append(got, u.String())
		}
		if strings.Join(got, " ") != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %v and %v, want %q", text, got, err, want)
		}
		if strings.Contains(Redact(text), "secret") || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: the secret shows in %q or %v", text, Redact(text), err)
		}
	}
}
