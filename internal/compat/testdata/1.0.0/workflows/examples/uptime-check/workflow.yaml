# yaml-language-server: $schema=../../docs/workflow.schema.json
# Checks some sites every five minutes, and tells a chat room at most once an hour about each that is down.
# Put in your own addresses before you run it. The tests reach none of them:
#
#   ordo test examples/uptime-check
workflowId: uptime-check
description: Alerts for sites that are down.
nodes:
  - nodeId: every-five-minutes
    type: SCHEDULE_TRIGGER
    config: {cron: 0 */5 * * * *, zone: UTC}
  - nodeId: each-site
    type: SPLITTER
    config:
      itemsPath: "{{site: 'shop'}, {site: 'blog'}}"
  - nodeId: probe
    type: HTTP_REQUEST
    config:
      url: https://sites.example/${payload.site}/health
      timeout: 10
      failureMode: CONTINUE
      into: answer
  - nodeId: down
    type: FILTER
    config:
      condition: not payload.answer.success
  - nodeId: hourly
    type: DEDUPE
    config: {key: payload.site, windowMs: 3600000}
  - nodeId: words
    type: MAPPER
    config:
      mapping:
        text: "payload.site + ' is down: ' + (payload.answer.status == 0 ? 'no answer' : 'status ' + payload.answer.status)"
  - nodeId: chat
    type: NOTIFY_TERMINAL
    config: {url: "https://chat.example/hooks/operations"}
edges:
  - {source: every-five-minutes, target: each-site}
  - {source: each-site, target: probe}
  - {source: probe, target: down}
  - {source: down, target: hourly}
  - {source: hourly, target: words}
  - {source: words, target: chat}
