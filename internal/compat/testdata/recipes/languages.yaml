# Each form of expression and placeholder, for a release's folder of workflows.
workflowId: languages
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - nodeId: kind
    type: BRANCH
    config: {selector: payload.kind, cases: {expressions: expressions, template: template}, defaultPort: placeholders}
  - nodeId: evaluate
    type: MAPPER
    config:
      mapping:
        digits: payload.big
        arithmetic: "{7 / 2, 7 / 2.0, 7 % 4, 2 ^ 10, -payload.n, 0xFF, 2147483647 + 1}"
        joined: "'n=' + payload.n + ' ' + 2.0 + ' ' + 1.25e7"
        comparisons: "{payload.n between {1, 3}, 1 == 1.0, '150' == 150, null < 0, not (payload.n gt 2) or false}"
        absent: "{payload['gate'] ?: 'none', payload['gate']?.length(), payload['gate'].orElse(0)}"
        table: "{200: 'ok', 404: 'gone'}[404]"
        selected: "payload.items.?[qty > 1].![sku]"
        ends: "{payload.items.^[qty > 1].sku, payload.items.$[qty > 1].sku}"
        totals: "{payload.items.![qty].sum(), payload.items.![qty].max(), payload.items.size()}"
        text: "{payload.name.trim().toUpperCase(), payload.name.length(), 'a,b,,'.split(',').length, 'it''s'.substring(2)}"
        patterns: "{'N123AB' matches 'N\\d+[A-Z]{2}', 'xN1' matches 'N\\d', 'aa' matches '(a)\\1'}"
        time: "{timestamp.atZone('Asia/Tokyo').hour, timestamp.plusDays(1).toEpochMilli()}"
  - nodeId: render
    type: MAPPER
    config: {mode: TEMPLATE, mapping: "{{payload.name}} {{{payload.name}}}{{#if payload.vip}}!{{/if}}"}
  - nodeId: fill
    type: KV_STORE
    config: {op: get, key: "${context.workflowId}/${payload.a.b}/${payload.none}/${env.ORDO_VAR_PORT:int}/${payload.list}"}
  - {nodeId: out, type: CONSOLE_TERMINAL}
edges:
  - {source: in, target: kind}
  - {source: kind, target: evaluate, sourcePort: expressions}
  - {source: kind, target: render, sourcePort: template}
  - {source: kind, target: fill, sourcePort: placeholders}
  - {source: evaluate, target: out}
  - {source: render, target: out}
  - {source: fill, target: out}
