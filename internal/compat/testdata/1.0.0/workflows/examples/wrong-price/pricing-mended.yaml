# pricing.yaml with both faults mended: it knows pence, and takes netCost where there is no cost.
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
        pounds: >-
          (payload['cost'] ?: payload.netCost) * (100 + payload.margin.percent)
          / (payload.unit == 'pence' ? 10000.0 : 100.0)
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
