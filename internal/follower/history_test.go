package follower_test

import (
	"context"
	"log/slog"
	"os"
	"testing"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/follower"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

// copies is a host that hands over each copy that it is to serve.
type copies chan follower.Copy

func (c copies) Serve(served follower.Copy) { c <- served }
func (copies) Pause()                       {}

func TestARelayWhoseOwnPositionIsLostDoesNotSayThatItsSubscribersAre(t *testing.T) {
	t.Parallel()
	options := server.Options{DataDir: t.TempDir()}
	s := st.StartAsGiven(t, options)
	kept := st.Publish(t, st.Connect(t, s.Addr(), "app"), st.JSON("Q/s/g/i", "1"))
	st.Check(t, s.Close())
	earlier := t.TempDir()
	st.Check(t, os.CopyFS(earlier, os.DirFS(options.DataDir)))

	cable := st.NewProxy(t, st.StartAsGiven(t, options).Addr())
	f := &follower.Follower{Addresses: []string{cable.Addr()}, Hello: dial.Hello{Application: "relay"}, Logger: slog.New(slog.DiscardHandler)}
	ctx, stop := context.WithCancel(st.Context(t))
	host, ended := make(copies, 2), make(chan error, 1)
	go func() { ended <- f.Run(ctx, host) }()
	defer func() { stop(); st.Check(t, <-ended) }()
	st.Eventually(t, "the relay has loaded", func() bool { return len(host) > 0 })
	outdated := <-host

	// The restored bus has not had the copy's epoch.
	restored := st.StartAsGiven(t, server.Options{DataDir: earlier})
	cable.Point(restored.Addr())
	st.Eventually(t, "the relay has loaded again", func() bool { return len(host) > 0 })
	cursor, err := f.HistoryOf(ctx, &outdated).ReadFrom(kept)
	st.Check(t, err)
	defer cursor.Close()
	if _, err := cursor.Next(); !problem.Has(err, problem.Unavailable) {
		t.Errorf("a subscriber at a message that was kept is told %v", err)
	}
}
