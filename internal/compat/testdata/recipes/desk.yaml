# Workflows that leave each kind of state in a release's data folder. Ten years is the longest that one may wait.
sessionId: desk
name: Desk
description: Each kind of unfinished work.
initiator: compat
projectPath: /desk
workflows:
  pairs:
    workflowId: pairs
    description: Remembers keys, and holds an open group.
    nodes:
      - {nodeId: legs, type: BUS_TRIGGER, config: {topic: Leg}}
      - {nodeId: once, type: DEDUPE, config: {key: payload.leg}}
      - {nodeId: two, type: AGGREGATE, config: {size: 2}}
      - {nodeId: pick, type: MAPPER, config: {mapping: {legs: "payload.items.![leg]"}}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Pair/desk/-/latest}}
    edges: [{source: legs, target: once}, {source: once, target: two}, {source: two, target: pick}, {source: pick, target: out}]
  visits:
    workflowId: visits
    description: Counts in the session's map.
    nodes:
      - {nodeId: visits, type: BUS_TRIGGER, config: {topic: Visit}}
      - {nodeId: count, type: KV_STORE, config: {op: incr, key: visits}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Count/desk/-/visits, cacheMode: CACHE_FOREVER}}
    edges: [{source: visits, target: count}, {source: count, target: out}]
  refunds:
    workflowId: refunds
    description: Holds a message from the bus for an approval.
    nodes:
      - {nodeId: asked, type: BUS_TRIGGER, config: {topic: Refund}}
      - {nodeId: wait, type: WAIT_FOR_SIGNAL, config: {signal: manager, timeoutSeconds: 315360000, onTimeout: CONTINUE}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: "Paid/desk/-/${payload.id}"}}
    edges: [{source: asked, target: wait}, {source: wait, target: out}]
  shares:
    workflowId: shares
    description: Stops at a division by zero.
    nodes:
      - {nodeId: pots, type: BUS_TRIGGER, config: {topic: Pot}}
      - {nodeId: divide, type: MAPPER, config: {mapping: {each: payload.cents / payload.people}}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Share/desk/-/latest}}
    edges: [{source: pots, target: divide}, {source: divide, target: out}]
  reminders:
    workflowId: reminders
    description: Has a timer that falls due once the folder is closed.
    nodes:
      - {nodeId: set, type: BUS_TRIGGER, config: {topic: Reminder}}
      - {nodeId: wait, type: DELAY, config: {delayMs: 60000}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Due/desk/-/delay}}
    edges: [{source: set, target: wait}, {source: wait, target: out}]
  schedule:
    workflowId: schedule
    description: Has a tick that falls due once the folder is closed.
    nodes:
      - {nodeId: tick, type: SCHEDULE_TRIGGER, config: {intervalMs: 60000, maxRuns: 1, autoStart: true}}
      - {nodeId: pick, type: MAPPER, config: {mapping: {tick: payload.tick}}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Due/desk/-/schedule}}
    edges: [{source: tick, target: pick}, {source: pick, target: out}]
  halve:
    workflowId: halve
    description: Ends well, or fails without a number.
    nodes:
      - {nodeId: in, type: API_TRIGGER}
      - {nodeId: halve, type: MAPPER, config: {mapping: {half: payload.n / 2}}}
      - {nodeId: out, type: CONSOLE_TERMINAL}
    edges: [{source: in, target: halve}, {source: halve, target: out}]
  approve:
    workflowId: approve
    description: Waits for an approval, in a run.
    nodes:
      - {nodeId: in, type: API_TRIGGER}
      - {nodeId: wait, type: WAIT_FOR_SIGNAL, config: {signal: manager, timeoutSeconds: 315360000, onTimeout: CONTINUE}}
      - {nodeId: pick, type: MAPPER, config: {mapping: {id: payload.id}}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: "Paid/desk/-/${payload.id}"}}
    edges: [{source: in, target: wait}, {source: wait, target: pick}, {source: pick, target: out}]
  delegate:
    workflowId: delegate
    description: Waits for a child run.
    nodes:
      - {nodeId: in, type: API_TRIGGER}
      - {nodeId: child, type: SUB_WORKFLOW, config: {workflowId: approve, timeoutSeconds: 315360000}}
      - {nodeId: pick, type: MAPPER, config: {mapping: {child: payload.status}}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Paid/desk/-/parent}}
    edges: [{source: in, target: child}, {source: child, target: pick}, {source: pick, target: out}]
