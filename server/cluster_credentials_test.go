//go:build !natsjournal

package server_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

type settings = map[string]string

// login is one way for a node to come to NATS.
type login struct {
	prefix   string // of the address; nats:// by default
	settings settings
	blames   string // the setting that its refusal names; empty if it is to succeed
}

func (l login) options(nats *natstest.Cluster, log *logbook) server.Options {
	url := nats.URL()
	if l.prefix != "" {
		url = strings.Replace(url, "nats://", l.prefix, 1)
	}
	return server.Options{Journal: url, Settings: nodeSettings(l.settings), Logger: log.logger()}
}

type natsKey struct {
	nkeys.KeyPair
	public string
	seed   []byte
}

func newNATSKey(t *testing.T, kind nkeys.PrefixByte) (k natsKey) {
	var err error
	k.KeyPair, err = nkeys.CreatePair(kind)
	st.Check(t, err)
	k.public, err = k.PublicKey()
	st.Check(t, err)
	k.seed, err = k.Seed()
	st.Check(t, err)
	return k
}

func (k natsKey) sign(t *testing.T, claims jwt.Claims) string {
	token, err := claims.Encode(k)
	st.Check(t, err)
	return token
}

// credentials returns a .creds file for a user of this account.
func (k natsKey) credentials(t *testing.T, user natsKey) string {
	text, err := jwt.FormatUserConfig(k.sign(t, jwt.NewUserClaims(user.public)), user.seed)
	st.Check(t, err)
	return fileWith(t, text)
}

// operatorMode has a server trust one account, which may use JetStream.
func operatorMode(t *testing.T, account natsKey) func(*natsd.Options) {
	operator, system, resolver := newNATSKey(t, nkeys.PrefixByteOperator), newNATSKey(t, nkeys.PrefixByteAccount), &natsd.MemAccResolver{}
	claims := jwt.NewAccountClaims(account.public)
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1}
	st.Check(t, resolver.Store(account.public, operator.sign(t, claims)))
	st.Check(t, resolver.Store(system.public, operator.sign(t, jwt.NewAccountClaims(system.public))))
	trusted, err := jwt.DecodeOperatorClaims(operator.sign(t, jwt.NewOperatorClaims(operator.public)))
	st.Check(t, err)
	return func(o *natsd.Options) {
		o.TrustedOperators, o.AccountResolver, o.SystemAccount = []*jwt.OperatorClaims{trusted}, resolver, system.public
	}
}

// refusedAtOnce returns why a start fails. One that waited for NATS would take a minute.
func refusedAtOnce(t *testing.T, options server.Options) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	defer cancel()
	s, err := server.Start(ctx, options)
	if err == nil {
		err = errors.Join(errors.New("the node started"), s.Close())
	}
	if !problem.Has(err, problem.Forbidden) && !problem.Has(err, problem.Usage) {
		t.Errorf("with %v: %v", options.Settings, err)
	}
	return err.Error()
}

func TestANodeComesToNATSWithEachKindOfCredentials(t *testing.T) {
	t.Parallel()
	const right, wrong = "right-s3cret", "wrong-s3cret"
	ours, theirs := newAuthority(t), newAuthority(t)
	user, stranger, account := newNATSKey(t, nkeys.PrefixByteUser), newNATSKey(t, nkeys.PrefixByteUser), newNATSKey(t, nkeys.PrefixByteAccount)
	secrets, junk := []string{"s3cret", string(user.seed), string(stranger.seed), "PRIVATE KEY"}, fileWith(t, []byte(wrong))
	secure := func(verify tls.ClientAuthType) func(*natsd.Options) {
		return func(o *natsd.Options) {
			o.TLSConfig = &tls.Config{Certificates: []tls.Certificate{ours.certificate}, ClientCAs: ours.pool, ClientAuth: verify}
			o.TLSTimeout, o.TLSVerify = st.Patience.Seconds(), verify != tls.NoClientCert
		}
	}
	showing := func(certFile, keyFile string) settings {
		return settings{"nats.tls-ca": ours.caFile, "nats.tls-cert-file": certFile, "nats.tls-key-file": keyFile}
	}
	for name, test := range map[string]struct {
		configure func(*natsd.Options)
		logins    []login
	}{
		"password": {func(o *natsd.Options) { o.Username, o.Password = "ordo", right }, []login{
			{settings: settings{"nats.user": "ordo", "nats.password": right}},
			{prefix: "nats://ordo:" + right + "@"},
			{blames: "nats.password"},
			{settings: settings{"nats.user": "ordo", "nats.password": wrong}, blames: "nats.password"},
			{settings: settings{"nats.password": right}, blames: "nats.user"},
			{prefix: "nats://ordo:" + wrong + "@", blames: "nats.password"},
			{prefix: "nats://ordo:%" + wrong + "@", blames: "--journal"},
			{prefix: "tls://ordo:" + right + "@", blames: "nats.tls-"},
			{settings: settings{"nats.nkey-file": fileWith(t, user.seed)}, blames: "nats.nkey-file"},
		}},
		"token": {func(o *natsd.Options) { o.Authorization = right }, []login{
			{settings: settings{"nats.token": right}},
			{prefix: "nats://" + right + "@"},
			{settings: settings{"nats.token": wrong}, blames: "nats.token"},
			{prefix: "nats://" + wrong + "@", blames: "nats.token"},
		}},
		"NKey": {func(o *natsd.Options) { o.Nkeys = []*natsd.NkeyUser{{Nkey: user.public}} }, []login{
			{settings: settings{"nats.nkey-file": fileWith(t, user.seed)}},
			{settings: settings{"nats.nkey-file": fileWith(t, stranger.seed)}, blames: "nats.nkey-file"},
			{settings: settings{"nats.nkey-file": junk}, blames: "nats.nkey-file"},
			{settings: settings{"nats.nkey-file": junk + ".absent"}, blames: "nats.nkey-file"},
		}},
		"creds": {operatorMode(t, account), []login{
			{settings: settings{"nats.credentials-file": account.credentials(t, user)}},
			{settings: settings{"nats.credentials-file": newNATSKey(t, nkeys.PrefixByteAccount).credentials(t, stranger)}, blames: "nats.credentials-file"},
			{settings: settings{"nats.credentials-file": fileWith(t, user.seed)}, blames: "nats.credentials-file"},
			{settings: settings{"nats.credentials-file": junk}, blames: "nats.credentials-file"},
			{settings: settings{"nats.credentials-file": junk + ".absent"}, blames: "nats.credentials-file"},
		}},
		"TLS": {secure(tls.NoClientCert), []login{
			{settings: settings{"nats.tls-ca": ours.caFile}},
			{prefix: "tls://", settings: settings{"nats.tls-ca": ours.caFile}},
			{blames: "nats.tls-ca"},
			{settings: settings{"nats.tls-ca": theirs.caFile}, blames: "nats.tls-ca"},
			{settings: settings{"nats.tls-ca": ours.keyFile}, blames: "nats.tls-ca"},
		}},
		"mutual TLS": {secure(tls.RequireAndVerifyClientCert), []login{
			{settings: showing(ours.certFile, ours.keyFile)},
			{settings: showing("", ""), blames: "nats.tls-cert-file"},
			{settings: showing(theirs.certFile, theirs.keyFile), blames: "nats.tls-cert-file"},
			{settings: showing(ours.certFile, theirs.keyFile), blames: "nats.tls-key-file"},
			{settings: showing(ours.certFile, ""), blames: "nats.tls-key-file"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nats := natstest.Start(t, natstest.Options{Configure: func(o *natsd.Options) {
				o.AuthTimeout = st.Patience.Seconds()
				test.configure(o)
			}})
			var stored []string
			for i, l := range test.logins {
				log := &logbook{}
				if options := l.options(nats, log); l.blames == "" {
					s := st.Start(t, options)
					c := st.Connect(t, s.Addr(), "app")
					st.Publish(t, c, st.JSON("T/a/b/c", "%d", i))
					stored = append(stored, fmt.Sprint(i))
					st.Equal(t, "the journal", st.Payloads(st.Log(t, c)), stored)
					_, status := st.Ask(t, "GET", "http://"+s.Addr()+httpapi.StatusPath, "", nil)
					fmt.Fprintf(log, "%s", status)
					st.Check(t, errors.Join(c.Close(), s.Close()))
				} else {
					why := refusedAtOnce(t, options)
					if fmt.Fprint(log, why); !strings.Contains(why, l.blames) {
						t.Errorf("login %d: %q does not name %s", i, why, l.blames)
					}
				}
				for _, secret := range secrets {
					if strings.Contains(log.String(), secret) {
						t.Errorf("login %d tells a secret: %s", i, log)
					}
				}
			}
		})
	}
}

// These are the lists in docs/cluster.md.
var (
	leastPublishing = []string{
		"ordo.journal.*", "ordo.nodes", "$O.ordo-bases.>",
		"$JS.API.STREAM.INFO.ordo", "$JS.API.STREAM.CREATE.ordo", "$JS.API.STREAM.PURGE.ordo", "$JS.API.STREAM.MSG.GET.ordo",
		"$JS.API.CONSUMER.CREATE.ordo.>", "$JS.API.CONSUMER.MSG.NEXT.ordo.*", "$JS.API.CONSUMER.DELETE.ordo.*",
		"$JS.API.STREAM.INFO.OBJ_ordo-bases", "$JS.API.STREAM.CREATE.OBJ_ordo-bases", "$JS.API.STREAM.PURGE.OBJ_ordo-bases",
		"$JS.API.DIRECT.GET.OBJ_ordo-bases", "$JS.API.DIRECT.GET.OBJ_ordo-bases.>",
		"$JS.API.CONSUMER.CREATE.OBJ_ordo-bases.>", "$JS.API.CONSUMER.DELETE.OBJ_ordo-bases.*", "$JS.FC.>",
	}
	leastSubscribing = []string{"_INBOX.>", "ordo.nodes"}
)

// permitting returns the options of a node that may do only so much, and the URL of a user who may do all.
func permitting(t *testing.T, publishing, subscribing []string, more settings) (options server.Options, operator string) {
	nats := natstest.Start(t, natstest.Options{Configure: func(o *natsd.Options) {
		o.AuthTimeout = st.Patience.Seconds()
		o.Users = []*natsd.User{{Username: "operator", Password: "p"}, {Username: "ordo", Password: "p", Permissions: &natsd.Permissions{
			Publish: &natsd.SubjectPermission{Allow: publishing}, Subscribe: &natsd.SubjectPermission{Allow: subscribing},
		}}}
	}})
	as := func(user string) string { return strings.Replace(nats.URL(), "//", "//"+user+":p@", 1) }
	return server.Options{Journal: as("ordo"), Settings: nodeSettings(more)}, as("operator")
}

func TestTheLeastPermissionsSufficeForRetentionAndANewNode(t *testing.T) {
	t.Parallel()
	options, operator := permitting(t, leastPublishing, leastSubscribing, settings{"journal.max-bytes": "1MiB"})
	conn, err := nats.Connect(operator, nats.Timeout(st.Patience))
	st.Check(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(st.Patience))
	st.Check(t, err)
	const bases = "OBJ_ordo-bases"
	state := func(name string) jetstream.StreamState {
		stream, err := js.Stream(t.Context(), name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return jetstream.StreamState{}
		}
		st.Check(t, err)
		return stream.CachedInfo().State
	}
	log := &logbook{}
	options.Logger = log.logger()
	first := st.Start(t, options)
	c, padding := st.Connect(t, first.Addr(), "app"), strings.Repeat("x", 100<<10)
	// A base this large is read under flow control.
	const topics = 40
	const moreThanIsKept = 12
	for count := 0; count < 2*topics || state("ordo").FirstSeq <= 1 || state(bases).FirstSeq <= 1; {
		before := state(bases).LastSeq
		for range moreThanIsKept {
			st.Publish(t, c, st.JSON(fmt.Sprint("T/a/b/", count%topics), "%q", padding))
			count++
		}
		st.Eventually(t, "a base is being stored", func() bool { return state(bases).LastSeq > before })
		if strings.Contains(log.String(), "level=ERROR") {
			t.Fatal(log)
		}
	}
	st.Check(t, c.Close())
	second := st.Start(t, options)
	st.Eventually(t, "the nodes know each other", func() bool { return len(st.Status(t, first.Addr()).Cluster.Nodes) == 2 })
	c = st.Connect(t, second.Addr(), "app")
	st.Check(t, first.Close())
	st.Publish(t, c, st.JSON("T/a/b/last", "1"))
	snapshot, err := c.Snapshot(st.Context(t), client.SnapshotOptions{})
	st.Check(t, err)
	if text := log.String(); snapshot.Len() != topics+1 || strings.Contains(text, "level=ERROR") || !strings.Contains(text, "from a base") {
		t.Errorf("the cache has %d topics, and the log is\n%s", snapshot.Len(), text)
	}
	// Nothing shows that a consumer could not be deleted, but that it is still there.
	st.Eventually(t, "no consumer is left", func() bool { return state("ordo").Consumers == 0 })
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	t.Parallel()
	// NATS does not answer what it refuses, so each takes a timeout, and they take it together.
	var trying sync.WaitGroup
	for _, missing := range []string{
		"_INBOX.>", "$JS.API.STREAM.INFO.ordo", "$JS.API.STREAM.CREATE.ordo", "ordo.journal.*",
		"$JS.API.STREAM.INFO.OBJ_ordo-bases", "$JS.API.CONSUMER.CREATE.ordo.>", "$JS.API.CONSUMER.MSG.NEXT.ordo.*",
	} {
		without := func(all []string) []string {
			return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return s == missing })
		}
		options, _ := permitting(t, without(leastPublishing), without(leastSubscribing), settings{"cluster.takeover-after": "1s"})
		trying.Go(func() {
			if why := refusedAtOnce(t, options); !strings.Contains(why, strings.TrimRight(missing, "*>")) || !strings.Contains(why, "permissions") {
				t.Errorf("without %s: %s", missing, why)
			}
		})
	}
	trying.Wait()
}
