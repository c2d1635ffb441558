package natsjournal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/problem"
)

func (j *Journal) subject(k kind) string {
	return j.options.Name + [...]string{part: ".journal.batch", beat: ".journal.beat", fence: ".journal.fence", resign: ".journal.fence"}[k]
}

func (j *Journal) anySubject() string { return j.options.Name + ".journal.>" }

func (j *Journal) streamConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: j.options.Name, Description: "The journal of an Ordo bus. Do not publish to it or purge it.",
		Subjects: []string{j.anySubject()}, Storage: jetstream.FileStorage, Replicas: j.options.Replicas,
		Retention: jetstream.LimitsPolicy, Discard: jetstream.DiscardNew, AllowAtomicPublish: true, DenyDelete: true,
	}
}

// unavailable is JetStream's code for having no leader.
const unavailable = 10008

// ErrNoStream lies under the error of an Open that was not to create the stream.
var ErrNoStream = errors.New("there is no stream")

// TooOld reports whether a version of nats-server comes before OldestServer.
func TooOld(version string) bool {
	release := func(version string) []int {
		var major, minor int
		_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // what cannot be read counts as too old
		return []int{major, minor}
	}
	return slices.Compare(release(version), release(OldestServer)) < 0
}

// findStream takes up the stream, which it makes if it may.
func (j *Journal) findStream(ctx context.Context, create bool) (err error) {
	// An older one ignores allow_atomic, and would leave a stream that is refused after the upgrade too.
	if version := j.conn.ConnectedServerVersion(); version != "" && TooOld(version) {
		return j.fault(problem.New(problem.Usage, "nats-server %.40s has no atomic batches", version).Fix("run %s or later", OldestServer))
	}
	j.stream, err = j.js.Stream(ctx, j.options.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if !create {
			return j.fault(problem.New(problem.NotFound, "%w", ErrNoStream).Fix("check --journal and cluster.name"))
		}
		j.stream, err = j.js.CreateStream(ctx, j.streamConfig())
	}
	if err != nil {
		return j.explainSetUp(err)
	}
	return j.checkSafe(&j.stream.CachedInfo().Config)
}

// explainSetUp tells what waiting will not mend from what it may, as while servers start.
func (j *Journal) explainSetUp(err error) error {
	const notClustered, overlapping = 10074, 10065
	refusal, _ := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return j.fault(problem.New(problem.Usage, "the NATS account may not use JetStream").Fix("enable it for the account"))
	case refusal == nil:
	case refusal.ErrorCode == notClustered:
		return j.fault(problem.New(problem.Usage, "the NATS server is not in a cluster, so it cannot keep %d replicas", j.options.Replicas).
			Fix("run three, or for a trial that survives no loss set nats.replicas=1"))
	case refusal.ErrorCode == overlapping:
		return j.fault(problem.New(problem.Usage, "another stream takes the subjects %s", j.anySubject()).Fix("choose another cluster.name"))
	}
	return j.explain(err)
}

// checkSafe refuses settings under which the stream could drop, change or hide a slot, or let a deposed writer in.
func (j *Journal) checkSafe(c *jetstream.StreamConfig) error {
	var faults []string
	need := func(holds bool, format string, args ...any) {
		if !holds {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	need(slices.Equal(c.Subjects, []string{j.anySubject()}), "subjects must be only %s", j.anySubject())
	need(c.Storage == jetstream.FileStorage, "storage must be file")
	need(c.Replicas >= j.options.Replicas, "num_replicas is %d, and nats.replicas asks for %d", c.Replicas, j.options.Replicas)
	need(c.Retention == jetstream.LimitsPolicy, "retention must be limits")
	need(c.Discard == jetstream.DiscardNew, "discard must be new")
	need(c.MaxAge == 0, "max_age must be 0")
	need(c.MaxMsgsPerSubject <= 0, "max_msgs_per_subject must be -1")
	need(c.MaxMsgSize <= 0, "max_msg_size must be -1")
	need(c.AllowAtomicPublish, "allow_atomic must be true")
	need(!c.AllowDirect, "allow_direct must be false")
	need(!c.NoAck, "no_ack must be false")
	need(!c.AllowRollup, "allow_rollup_hdrs must be false")
	need(!c.AllowMsgTTL && !c.AllowMsgSchedules && !c.AllowMsgCounter, "allow_msg_ttl, allow_msg_schedules and allow_msg_counter must be false")
	need(!c.DenyPurge && !c.Sealed, "deny_purge and sealed must be false")
	need(c.PersistMode != jetstream.AsyncPersistMode, "persist_mode must not be async")
	need(c.Mirror == nil && len(c.Sources) == 0 && c.SubjectTransform == nil, "it must have no mirror, sources or subject_transform")
	if faults == nil {
		return nil
	}
	mend := "choose another cluster.name, and Ordo makes its own"
	if len(faults) == 1 && c.Replicas < j.options.Replicas {
		mend = "lower nats.replicas"
	}
	return j.fault(problem.New(problem.Usage, "the stream is unsafe for a journal: %s", strings.Join(faults, ", ")).Fix("edit the stream, or %s", mend))
}

// fault names the stream as a problem's place.
func (j *Journal) fault(p *problem.Problem) *problem.Problem {
	return p.In("the NATS stream %s", j.options.Name)
}

// explain words a failed request, which may well succeed later. Ordo's clients may be shown it.
func (j *Journal) explain(err error) *problem.Problem {
	const noQuorum = "check that most NATS servers are running, reach each other and have storage left"
	refusal, _ := errors.AsType[*jetstream.APIError](err)
	if p, explained := errors.AsType[*problem.Problem](err); explained {
		return p
	}
	if refusal == nil || refusal.ErrorCode == unavailable {
		refusal = j.refusal.Load()
	}
	switch denial := j.denial.Load(); {
	case refusal == nil && !j.conn.IsConnected() && !j.roaming.Load():
		return j.fault(problem.New(problem.Unavailable, "no NATS server answers").Fix("check that they are running, and the network"))
	case refusal != nil:
		return j.fault(problem.New(problem.Unavailable, "NATS refuses: %s", refusal.Description).Fix("check its storage, its limits and its log"))
	case denial != nil && denial.recent():
		return j.explainDenial(problem.Unavailable, denial)
	case j.sighting.Load() == nil && (errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled)):
		return j.fault(problem.New(problem.Unavailable, "JetStream does not answer: it has no quorum, or is not enabled").Fix(noQuorum))
	}
	return j.fault(problem.New(problem.Unavailable, "JetStream does not answer: it has no quorum, or is electing a leader").Fix(noQuorum))
}
