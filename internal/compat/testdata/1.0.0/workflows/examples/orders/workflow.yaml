# yaml-language-server: $schema=../../docs/workflow.schema.json
# Takes signed orders, prices each line through a service that sometimes fails, has large
# orders approved, and stores them. A line that cannot be priced becomes a dead letter, and
# its order waits for it. Amounts are in cents.
#
#   sqlite3 orders.db 'CREATE TABLE orders (message TEXT PRIMARY KEY, id TEXT, cents INTEGER, lines TEXT)'
#   export ORDO_SECRET_SHOP=... ORDO_VAR_PRICES=http://localhost:8080 ORDO_VAR_DATABASE=jdbc:sqlite:orders.db
#   ordo serve --set plugins.enabled=HTTP_REQUEST,SQL_QUERY
#   ordo apply examples/orders/workflow.yaml     # the shop now posts to /hooks/default/orders
#   ordo dead redrive --all                      # once the price service is well again
#   ordo signal orders approve
workflowId: orders
description: Prices, approves and stores the shop's orders.
nodes:
  - nodeId: shop
    type: WEBHOOK_TRIGGER
    config: {path: orders, secret: "decrypted:shop", idempotencyHeader: X-Delivery}
  - nodeId: read
    type: PARSE
    config: {from: payload.body}
  - nodeId: each-line
    type: SPLITTER
    config:
      itemsPath: payload.lines
      headerMapping: {order: payload.id}
  - nodeId: price
    type: HTTP_REQUEST
    config:
      url: ${env.ORDO_VAR_PRICES}/prices/${payload.sku}
      into: price
      engine:
        retry: {maxAttempts: 3, backoffMs: 50}
        onError: ROUTE
  - nodeId: line
    type: MAPPER
    config:
      mapping:
        sku: payload.sku
        cents: payload.qty * payload.price.body.cents
  - nodeId: whole-order
    type: AGGREGATE
    config: {by: sequence}
  - nodeId: complete   # an order whose line was given up must not be stored as a shorter one
    type: FILTER
    config: {condition: payload.complete, discardPort: short}
  - {nodeId: lacks-a-line, type: CONSOLE_TERMINAL}
  - nodeId: total
    type: MAPPER
    config:
      mapping:
        id: metadata.order
        cents: payload.items.![cents].sum()
        lines: payload.items
  - nodeId: small
    type: FILTER
    config: {condition: payload.cents <= 50000, discardPort: large}
  - nodeId: approval
    type: WAIT_FOR_SIGNAL
    config: {signal: manager, timeoutSeconds: 604800, onReject: CONTINUE}
  - nodeId: store
    type: SQL_QUERY
    config:
      url: ${env.ORDO_VAR_DATABASE}
      # A restart may repeat the statement, but with the same message id.
      sql: INSERT INTO orders VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING
      params: ["${message.id}", id, cents, lines]
      into: stored
  - {nodeId: done, type: CONSOLE_TERMINAL}
edges:
  - {source: shop, target: read}
  - {source: read, target: each-line}
  - {source: each-line, target: price}
  - {source: price, target: line}
  - {source: line, target: whole-order}
  - {source: whole-order, target: complete}
  - {source: complete, target: total}
  - {source: complete, target: lacks-a-line, sourcePort: short}
  - {source: total, target: small}
  - {source: small, target: store}
  - {source: small, target: approval, sourcePort: large}
  - {source: approval, target: store}
  - {source: store, target: done}
