package trigger

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// ScheduleOptions are the options of a SCHEDULE_TRIGGER.
type ScheduleOptions struct {
	// AutoStart asks a server to keep one run going from when the workflow is applied.
	AutoStart bool

	interval   time.Duration
	cron, zone string
	maxRuns    int
	calendar   *calendar // nil for an interval
}

// Schedule is SCHEDULE_TRIGGER.
var Schedule = node.Define("SCHEDULE_TRIGGER", node.Trigger,
	"Emits {tick, firedAt} at intervals or by a calendar, all in one run. Ticks missed while the workflow was behind or down are not made up.",
	func(c *ScheduleOptions, f *node.Fields) {
		f.Duration(&c.interval, time.Millisecond, "intervalMs", "The time between ticks, and before the first.")
		f.String(&c.cron, "cron", "Instead, six fields as in Spring: second, minute, hour, day of month, month, day of week.")
		f.String(&c.zone, "zone", "The time zone of cron, such as Europe/Paris; by default, the system's. A time that a change of clocks skips fires at the change, and one that it repeats fires once. An hour field that starts with * goes on through both.")
		f.Int(&c.maxRuns, "maxRuns", "End after this many ticks.").Min(1)
		f.Bool(&c.AutoStart, "autoStart", "Have a server start the run when the workflow is applied.").Default(false)
	},
	planSchedule,
	node.Example("Twice, a minute apart", "intervalMs: 60000\nmaxRuns: 2", ``,
		`default {"tick":1,"firedAt":"2030-01-02T03:05:05Z"}`, `default {"tick":2,"firedAt":"2030-01-02T03:06:05Z"}`),
	node.Example("Weekdays at nine in Paris", "cron: 0 0 9 * * MON-FRI\nzone: Europe/Paris\nmaxRuns: 1", ``,
		`default {"tick":1,"firedAt":"2030-01-02T08:00:00Z"}`),
)

func planSchedule(c *ScheduleOptions, s *node.Setup) node.Plan {
	zone, err := loadZone(c.zone)
	switch {
	case err != nil:
		s.Refuse("zone", "write a name such as Europe/Paris or UTC, or an offset such as +05:30", "%.80q is not a time zone", c.zone)
	case (c.interval == 0) == (c.cron == ""):
		s.Refuse("cron", "set exactly one of them", "a schedule needs either intervalMs or cron")
	case c.cron != "":
		if c.calendar, err = parseCalendar(c.cron, zone); err != nil {
			s.Refuse("cron", `write six fields, seconds first, as in "0 30 9 * * MON-FRI"`, "%.80q is not a cron expression: %v", c.cron, err)
		} else if c.calendar.next(time.Now()).IsZero() {
			s.Refuse("cron", "check its day and month", "the cron expression %.80q never fires", c.cron)
		}
	}
	return node.Plan{Endless: true, Timer: c.tick, Start: func(call node.Call) error {
		c.arm(call, 0, call.Now())
		return nil
	}}
}

// nextTick names the timer, and the ticks so far with the time that it was set for.
const nextTick = "tick"

func (o *ScheduleOptions) arm(c node.Call, ticks int64, last time.Time) {
	var due time.Time
	if now := c.Now(); o.calendar != nil {
		due = o.calendar.next(now)
	} else {
		// Counted from when the last was due, so that lateness does not add up.
		due = last.Add(max(0, now.Sub(last)).Truncate(o.interval) + o.interval)
	}
	if !due.IsZero() && (o.maxRuns == 0 || ticks < int64(o.maxRuns)) {
		c.Memory().Put(nextTick, binary.AppendVarint(binary.AppendVarint(nil, ticks), due.UnixNano()))
		c.SetTimer(nextTick, due)
	}
}

func (o *ScheduleOptions) tick(c node.Call, _ string) error {
	state, _ := c.Memory().Get(nextTick)
	ticks, length := binary.Varint(state)
	due, _ := binary.Varint(state[max(0, length):])
	if c.Congested() {
		c.Log(slog.LevelWarn, "left out a tick, because the workflow is still busy with earlier ones")
	} else {
		ticks++
		text := fmt.Appendf(nil, `{"tick":%d,"firedAt":%q}`, ticks, c.Now().UTC().Format(time.RFC3339Nano))
		c.Emit(node.DefaultPort, message.New(message.Topic{}, message.JSON(text)))
	}
	o.arm(c, ticks, time.Unix(0, due))
	return nil
}
