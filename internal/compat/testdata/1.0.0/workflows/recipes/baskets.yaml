# A line with no qty becomes a dead letter that holds its split open, and the window is as long as one can be.
# The test mends the mapping, and turns the window into a count.
sessionId: shop
name: Shop
description: Work that only a changed file can finish.
initiator: compat
projectPath: /shop
workflows:
  baskets:
    workflowId: baskets
    description: Adds up a basket's lines.
    nodes:
      - {nodeId: in, type: BUS_TRIGGER, config: {topic: Basket}}
      - {nodeId: lines, type: SPLITTER, config: {itemsPath: payload.lines}}
      - {nodeId: line, type: MAPPER, config: {mapping: {cents: "payload.cents * payload.qty"}, engine: {onError: ROUTE}}}
      - {nodeId: join, type: AGGREGATE, config: {by: sequence}}
      - {nodeId: sum, type: MAPPER, config: {mapping: {cents: "payload.items.![cents].sum()", complete: payload.complete}}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Total/shop/-/basket}}
    edges: [{source: in, target: lines}, {source: lines, target: line}, {source: line, target: join}, {source: join, target: sum}, {source: sum, target: out}]
  takings:
    workflowId: takings
    description: Holds an open window.
    nodes:
      - {nodeId: in, type: BUS_TRIGGER, config: {topic: Sale}}
      - {nodeId: all, type: AGGREGATE, config: {by: window, windowMs: 315360000000}}
      - {nodeId: sum, type: MAPPER, config: {mapping: {cents: "payload.items.![cents].sum()"}}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Total/shop/-/takings}}
    edges: [{source: in, target: all}, {source: all, target: sum}, {source: sum, target: out}]
