# Its outputs have a cause, a looked-up input, a route and a trace.
workflowId: pricing
nodes:
  - {nodeId: costs, type: BUS_TRIGGER, config: {topic: Cost}}
  - {nodeId: margin, type: BUS_LOOKUP, config: {topic: Margin/shop/uk/all, into: margin}}
  - {nodeId: add, type: MAPPER, config: {mapping: {cents: payload.cents + payload.margin.cents}}}
  - {nodeId: out, type: BUS_TERMINAL, config: {topic: "Price/shop/uk/${header.topicId}"}}
edges: [{source: costs, target: margin}, {source: margin, target: add}, {source: add, target: out}]
