workflowId: vouchers
description: Prices a voucher for each route that has been late, and has the total approved. It needs no payload.
nodes:
  - {nodeId: start, type: API_TRIGGER}
  - nodeId: late-routes
    type: BUS_LOOKUP
    config: {topic: Late, into: routes}
  - nodeId: each-route
    type: SPLITTER
    config: {itemsPath: payload.routes}
  - nodeId: policy
    type: BUS_LOOKUP
    config: {topic: "Policy/demo/vouchers/${payload.severity}", into: policy}
  - nodeId: all-routes
    type: AGGREGATE
    config: {by: sequence}
  - nodeId: total
    type: MAPPER
    config:
      mapping:
        routes: payload.items.size()
        dollars: payload.items.![policy.dollars].sum()
  - nodeId: approval
    type: WAIT_FOR_SIGNAL
    config: {signal: finance, timeoutSeconds: 86400, onReject: CONTINUE}
  - nodeId: publish
    type: BUS_TERMINAL
    config: {topic: Budget/ops/vouchers/today}
edges:
  - {source: start, target: late-routes}
  - {source: late-routes, target: each-route}
  - {source: each-route, target: policy}
  - {source: policy, target: all-routes}
  - {source: all-routes, target: total}
  - {source: total, target: approval}
  - {source: approval, target: publish}
