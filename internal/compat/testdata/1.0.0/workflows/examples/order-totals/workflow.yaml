# yaml-language-server: $schema=../../docs/workflow.schema.json
# Prices each line of an order, and adds the lines up again. Amounts are in cents.
#
#   ordo run examples/order-totals/workflow.yaml --input examples/order-totals/orders.jsonl
workflowId: order-totals
description: Totals for orders, with a tenth off any line of ten or more.
nodes:
  - {nodeId: orders, type: API_TRIGGER}
  - nodeId: well-formed
    type: VALIDATE
    config:
      required: [id, lines]
      types: {lines: array}
  - nodeId: has-lines
    type: FILTER
    config:
      condition: not payload.lines.isEmpty()
      discardPort: empty
  - nodeId: each-line
    type: SPLITTER
    config:
      itemsPath: payload.lines
      headerMapping: {order: payload.id}
  - nodeId: price
    type: MAPPER
    config:
      mapping:
        sku: payload.sku
        cents: "payload.qty * payload.price * (payload.qty >= 10 ? 90 : 100) / 100"
  - nodeId: whole-order
    type: AGGREGATE
    config: {by: sequence}
  - nodeId: total
    type: MAPPER
    config:
      mapping:
        order: metadata.order
        lines: payload.items
        total: payload.items.![cents].sum()
  - nodeId: explain
    type: MAPPER
    config:
      mapping:
        order: payload['id']
        refused: "failureReason ?: 'no lines'"
  - {nodeId: priced, type: CONSOLE_TERMINAL}
  - {nodeId: refused, type: CONSOLE_TERMINAL}
edges:
  - {source: orders, target: well-formed}
  - {source: well-formed, target: has-lines}
  - {source: well-formed, target: explain, sourcePort: invalid}
  - {source: has-lines, target: each-line}
  - {source: has-lines, target: explain, sourcePort: empty}
  - {source: each-line, target: price}
  - {source: price, target: whole-order}
  - {source: whole-order, target: total}
  - {source: total, target: priced}
  - {source: explain, target: refused}
