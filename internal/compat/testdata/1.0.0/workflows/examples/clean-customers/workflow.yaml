# yaml-language-server: $schema=../../docs/workflow.schema.json
# Tidies a spreadsheet of customers, and sets aside the rows that cannot be used.
#
#   ordo run examples/clean-customers/workflow.yaml --input examples/clean-customers/customers.csv
workflowId: clean-customers
description: One tidy record for each e-mail address.
nodes:
  - {nodeId: rows, type: API_TRIGGER}
  - nodeId: tidy
    type: MAPPER
    config:
      mapping:
        name: payload.Name
        email: "(payload.Email ?: '').trim().toLowerCase()"
        zip: payload.Zip
        balance: "payload.Balance ?: 0"
  - nodeId: has-address
    type: FILTER
    config:
      condition: payload.email matches '[^@\s]+@[^@\s]+\.[^@\s]+'
      discardPort: bad
  - nodeId: first-of-each
    type: DEDUPE
    config: {key: payload.email, maxEntries: 1000000, discardPort: repeat}
  - nodeId: explain
    type: MAPPER
    config:
      mapping:
        name: payload.name
        skipped: "sourcePort == 'bad' ? 'no usable address' : 'repeats ' + payload.email"
  - {nodeId: customers, type: CONSOLE_TERMINAL}
  - {nodeId: skipped, type: CONSOLE_TERMINAL}
edges:
  - {source: rows, target: tidy}
  - {source: tidy, target: has-address}
  - {source: has-address, target: first-of-each}
  - {source: has-address, target: explain, sourcePort: bad}
  - {source: first-of-each, target: customers}
  - {source: first-of-each, target: explain, sourcePort: repeat}
  - {source: explain, target: skipped}
