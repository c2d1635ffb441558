# Adds each product's margin to its supplier's cost. It has two faults; see docs/tutorial.md.
workflowId: pricing
nodes:
  - nodeId: costs
    type: BUS_TRIGGER
    config:
      topic: Cost
  - nodeId: margin
    type: BUS_LOOKUP
    config:
      topic: Margin/shop/uk/${header.topicId}
      into: margin
  - nodeId: price
    type: MAPPER
    config:
      mapping:
        pounds: payload.cost * (100 + payload.margin.percent) / 100.0
      engine:
        onError: ROUTE
  - nodeId: publish
    type: BUS_TERMINAL
    config:
      topic: Price/shop/uk/${header.topicId}
  - nodeId: unlisted
    type: CONSOLE_TERMINAL
edges:
  - {source: costs, target: margin}
  - {source: margin, target: price}
  - {source: margin, target: unlisted, sourcePort: missing}
  - {source: price, target: publish}
