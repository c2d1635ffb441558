# yaml-language-server: $schema=../../docs/workflow.schema.json
# Turns trades on the bus into a bar for each symbol and minute. Try it on a file, then apply it:
#
#   ordo run examples/price-bars/workflow.yaml --input examples/price-bars/trades.csv --time payload.at
#   ordo apply examples/price-bars/workflow.yaml
workflowId: price-bars
description: Open, high, low, close and volume, by the minute.
nodes:
  - nodeId: trades
    type: BUS_TRIGGER
    config: {topic: Trade}
  - nodeId: usable
    type: VALIDATE
    config:
      required: [symbol, price, qty]
      types: {price: number, qty: number}
  - nodeId: minute
    type: AGGREGATE
    config: {by: window, windowMs: 60000, key: payload.symbol}
  - nodeId: bar
    type: MAPPER
    config:
      mapping:
        symbol: payload.key
        start: payload.start
        open: payload.items[0].price
        high: payload.items.![price].max()
        low: payload.items.![price].min()
        close: payload.items[payload.count - 1].price
        volume: payload.items.![qty].sum()
  - nodeId: publish
    type: BUS_TERMINAL
    config:
      topic: Bar/ordo/1m/${payload.symbol}
  - nodeId: set-aside
    type: BUS_TERMINAL
    config: {topic: BadTrade/ordo/1m/latest}
edges:
  - {source: trades, target: usable}
  - {source: usable, target: minute}
  - {source: usable, target: set-aside, sourcePort: invalid}
  - {source: minute, target: bar}
  - {source: bar, target: publish}
