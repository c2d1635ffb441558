# Raises an alert for any price over 500 pounds.
workflowId: alerts
nodes:
  - nodeId: prices
    type: BUS_TRIGGER
    config:
      topic: Price
  - nodeId: dear
    type: FILTER
    config:
      condition: payload.pounds > 500
  - nodeId: raise
    type: BUS_TERMINAL
    config:
      topic: Alert/shop/uk/${header.topicId}
edges:
  - {source: prices, target: dear}
  - {source: dear, target: raise}
