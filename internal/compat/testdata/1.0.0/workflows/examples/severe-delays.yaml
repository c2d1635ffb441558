# Keeps the latest severe delay at each airport. It reads what late-flights.yaml
# publishes, from the start of the journal, so it can be applied at any time.
#
#   ordo apply examples/severe-delays.yaml
#   ordo get Severe
workflowId: severe-delays
description: The latest delay of three hours or more, by origin.
nodes:
  - nodeId: alerts
    type: BUS_TRIGGER
    config:
      topic: Late
      from: START
  - nodeId: severe
    type: FILTER
    config:
      condition: payload.severity == 'severe'
  - nodeId: publish
    type: BUS_TERMINAL
    config:
      topic: Severe/ops/airport/${payload.origin}
edges:
  - {source: alerts, target: severe}
  - {source: severe, target: publish}
