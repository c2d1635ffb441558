# yaml-language-server: $schema=../../docs/workflow.schema.json
# Pays small refunds at once, and large ones after a manager agrees. The tests need no payment service:
#
#   ordo test examples/refund-approval
#
# To run it, set ORDO_VAR_PAYMENTS to your service's address and ORDO_SECRET_PAYMENTS to its token:
#
#   ordo run examples/refund-approval/workflow.yaml --payload '{"order": "A-1", "cents": 90000}' --signal manager=approve
workflowId: refund-approval
description: Refunds, with approval above 500.00.
nodes:
  - {nodeId: request, type: API_TRIGGER}
  - nodeId: size
    type: BRANCH
    config:
      mode: EXPRESSION
      cases:
        payload.cents > 50000: large
      defaultPort: small
  - nodeId: approval
    type: WAIT_FOR_SIGNAL
    config: {signal: manager, timeoutSeconds: 172800, onTimeout: CONTINUE, onReject: CONTINUE}
  - nodeId: answered
    type: FILTER
    config:
      condition: metadata['signal.decision'] != 'timeout'
      discardPort: late
  - nodeId: pay
    type: HTTP_REQUEST
    config:
      method: POST
      url: ${env.ORDO_VAR_PAYMENTS}/refunds
      headers:
        Authorization: Bearer ${decrypted:payments}
      body: {order: "${payload.order}", cents: "${payload.cents}"}
      into: answer
      engine:
        retry: {maxAttempts: 3, backoffMs: 2000}
        onError: ROUTE
  - nodeId: receipt
    type: MAPPER
    config:
      mapping:
        order: payload.order
        refund: payload.answer.body.id
  - {nodeId: paid, type: CONSOLE_TERMINAL}
  - {nodeId: follow-up, type: CONSOLE_TERMINAL}
edges:
  - {source: request, target: size}
  - {source: size, target: pay, sourcePort: small}
  - {source: size, target: approval, sourcePort: large}
  - {source: approval, target: answered}
  - {source: answered, target: pay}
  - {source: answered, target: follow-up, sourcePort: late}
  - {source: pay, target: receipt}
  - {source: pay, target: follow-up, sourcePort: error}
  - {source: receipt, target: paid}
