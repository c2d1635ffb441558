# Publishes every flight that is an hour or more late.
#
#   ordo apply examples/late-flights.yaml
#   ordo pub 'Flight/bts/${payload.origin}/${payload.destination}' --file examples/flights.csv
#   ordo log Late
workflowId: late-flights
description: Flights that are an hour or more late, by route.
nodes:
  - nodeId: flights
    type: BUS_TRIGGER
    config:
      topic: Flight
  - nodeId: late
    type: FILTER
    config:
      condition: payload.delay >= 60
  - nodeId: alert
    type: MAPPER
    config:
      mode: PROJECTION
      mapping:
        origin: payload.origin
        destination: payload.destination
        date: payload.date
        delay: payload.delay
        severity: "payload.delay >= 180 ? 'severe' : 'late'"
  - nodeId: publish
    type: BUS_TERMINAL
    config:
      topic: Late/ops/${payload.origin}/${payload.destination}
edges:
  - {source: flights, target: late}
  - {source: late, target: alert}
  - {source: alert, target: publish}
