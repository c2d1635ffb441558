openapi: 3.0.3
info:
  title: Ordo
  version: "1"
  description: >-
    The bus and its workflows over HTTP. Each operation's x-role is the least role that its key needs.
    Integers have up to 64 bits, and times in nanoseconds do not fit a double.
servers: [{url: /}]
security: [{bearer: []}, {header: []}]
paths:
  /healthz:
    get:
      operationId: health
      summary: 200 while the journal can be written
      security: []
      responses: &health
        "200":
          description: The server is up
          content: {application/json: {schema: {type: object, required: [status], properties: {status: {type: string, enum: [UP]}}}}}
        default: &failure {$ref: "#/components/responses/Failure"}
  /actuator/health:
    get: {operationId: actuatorHealth, summary: The same as /healthz, security: [], responses: *health}
  /readyz:
    get: {operationId: ready, summary: "As /healthz, but 503 while the server drains", security: [], responses: *health}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      x-role: VIEWER
      responses:
        "200": {description: The text format, content: {text/plain: {schema: {type: string}}}}
        <<: &refusals
          "401": {$ref: "#/components/responses/NoKey"}
          "403": {$ref: "#/components/responses/Forbidden"}
          default: *failure
  /api/openapi.json:
    get:
      operationId: openapi
      summary: This document
      x-role: VIEWER
      responses:
        "200": {description: OpenAPI 3.0, content: {application/json: {schema: {type: object}}}}
        <<: *refusals
  /api/bus/status:
    get:
      operationId: status
      summary: The journal, cache, applications, subscribers and workflows
      x-role: VIEWER
      parameters:
        - {name: origin, in: query, description: "At a relay or a standby, ask for the status of the server or the active node, and not its own", schema: {type: boolean}}
      responses:
        "200": {description: The status, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        <<: *refusals
  /api/bus/activity:
    get:
      operationId: activity
      summary: Throughput and latency for each recent second, oldest first
      x-role: VIEWER
      parameters:
        - {name: seconds, in: query, description: "How many; by default, and at most, 900", schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: The recent past
          content:
            application/json:
              schema:
                type: object
                required: [seconds, httpPublishers]
                properties:
                  seconds:
                    type: array
                    items:
                      type: object
                      required: [time, messagesPerSecond, bytesPerSecond]
                      properties:
                        time: {type: string, format: date-time}
                        messagesPerSecond: {type: number}
                        bytesPerSecond: {type: number}
                        sequencerToRelay: &spread
                          type: object
                          description: Left out if no message was sampled
                          properties: {samples: {type: integer}, medianNanos: {type: integer, format: int64}, maxNanos: {type: integer, format: int64}}
                        publisherToRelay: *spread
                  httpPublishers: {type: array, description: Applications that have published by HTTP in the last minute, items: {type: string}}
        <<: *refusals
  /api/bus/apply:
    post:
      operationId: apply
      summary: Store a file's workflows, all or none
      x-role: ADMIN
      parameters:
        - {name: file, in: query, description: The file's name in errors, schema: {type: string}}
        - {name: dryRun, in: query, description: Check the file and change nothing, schema: {type: boolean}}
      requestBody: {required: true, content: {application/yaml: {schema: {type: object}}, application/json: {schema: {type: object}}}}
      responses:
        "200": {description: What became of each workflow, content: {application/json: {schema: {$ref: "#/components/schemas/Applied"}}}}
        <<: *refusals
  /api/bus/dead:
    get:
      operationId: listDeadLetters
      summary: Dead letters, oldest first
      x-role: VIEWER
      parameters:
        - &letterSession {name: sessionId, in: query, schema: {type: string}}
        - &letterWorkflow {name: workflowId, in: query, schema: {type: string}}
        - &letterNode {name: nodeId, in: query, schema: {type: string}}
        - &letterRun {name: executionId, in: query, description: Only the letters of this run, schema: {type: string}}
        - &letterIds {name: id, in: query, description: "Ids of letters or of their messages, with commas between", schema: {type: string}}
        - &letterAfter {name: after, in: query, description: Only letters with a higher sequence number, schema: {type: integer, minimum: 0}}
        - &letterThrough {name: through, in: query, description: Only letters up to this sequence number, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, description: At most 1000, schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: One page. If there is more, next is the after for it
          content:
            application/json:
              schema:
                type: object
                required: [letters, through]
                properties:
                  next: {type: integer}
                  through: {type: integer, description: The bus's latest message}
                  letters:
                    type: array
                    items:
                      type: object
                      required: [id, sessionId, workflowId, nodeId, error, attempts]
                      properties:
                        id: {type: string}
                        sessionId: {type: string}
                        workflowId: {type: string}
                        executionId: {type: string}
                        nodeId: {type: string}
                        error: {type: string}
                        attempts: {type: integer}
                        message: {$ref: "#/components/schemas/Message"}
                        messageText: {type: string, description: "The message as JSON text, if it nests too deeply"}
                        sequenceNumber: {type: integer}
                        causeSequenceNumber: {type: integer}
                        time: {type: string, format: date-time}
        <<: *refusals
  /api/bus/dead/redrive:
    post:
      operationId: redriveDeadLetters
      summary: Give dead letters to the nodes that they failed at
      description: With through, the call is safe to repeat. With no parameter it takes every letter.
      x-role: OPERATOR
      parameters: &letterSelection [*letterSession, *letterWorkflow, *letterNode, *letterRun, *letterIds, *letterAfter, *letterThrough]
      responses: &decided
        "200":
          description: What became of the letters
          content:
            application/json:
              schema:
                type: object
                required: [count]
                properties:
                  count: {type: integer}
                  left: {type: integer, description: These had no room yet; call again}
                  refused: {type: integer}
                  problems: {$ref: "#/components/schemas/Problems"}
        <<: *refusals
  /api/bus/dead/drop:
    post:
      operationId: dropDeadLetters
      summary: Give dead letters up
      description: With no parameter it takes every letter.
      x-role: OPERATOR
      parameters: *letterSelection
      responses: *decided
  /api/bus/skip:
    post:
      operationId: skip
      summary: Have a stopped bus workflow go on past what stopped it
      x-role: OPERATOR
      parameters:
        - {name: sessionId, in: query, required: true, schema: {type: string}}
        - {name: workflowId, in: query, required: true, schema: {type: string}}
        - {name: sequenceNumber, in: query, description: "The message that it stopped at, which makes the call safe to repeat", schema: {type: integer, minimum: 0}}
        - {name: drop, in: query, description: Keep no dead letter, schema: {type: boolean}}
      responses:
        "200": {description: "The message, or the range first to last, that was skipped", content: {application/json: {schema: {$ref: "#/components/schemas/Skipped"}}}}
        <<: *refusals
  /api/bus/backtest:
    post:
      operationId: backtest
      summary: Run a workflow file over recorded history, and compare what it would publish
      x-role: ADMIN
      parameters:
        - {name: from, in: query, description: "The first cause: a sequence number or a time", schema: {type: string}}
        - {name: to, in: query, description: "The last cause: a sequence number or a time", schema: {type: string}}
        - {name: workflowId, in: query, description: "Which, if several in the file read the bus", schema: {type: string}}
        - {name: ignore, in: query, description: "Fields to leave out, with commas between", schema: {type: string}}
        - {name: limit, in: query, description: The most differences to send, schema: {type: integer, minimum: 0}}
        - {name: progress, in: query, description: Also send lines of progress, schema: {type: boolean}}
        - {name: file, in: query, description: The workflow file's name in problems, schema: {type: string}}
        - {name: mocksFile, in: query, description: The name of the file of mocks in problems, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          multipart/form-data: {schema: {type: object, required: [workflow], properties: {workflow: {type: string}, mocks: {type: string}}}}
      responses:
        "200": {description: "A line for each difference, then one with the summary or a problem", content: {application/x-ndjson: {}}}
        <<: *refusals
  /api/bus/backup:
    get:
      operationId: backup
      summary: A copy of the journal, for ordo restore
      x-role: ADMIN
      responses:
        "200": {description: The archive, content: {application/x-tar: {}}}
        <<: *refusals
  /api/bus/connect:
    get:
      operationId: connect
      summary: Upgrade to the binary protocol
      x-role: VIEWER
      parameters:
        - {name: Upgrade, in: header, required: true, schema: {type: string, enum: [ordo/1]}}
        - &application {$ref: "#/components/parameters/application"}
      responses:
        "101": {description: The connection now carries frames}
        <<: *refusals
  /api/bus/publish:
    post:
      operationId: publish
      summary: Publish one message, or an atomic batch
      description: With no query, the body is a message or an array of them. With topic in the query, it is only the payload.
      x-role: OPERATOR
      parameters:
        - *application
        - &idempotencyKey {$ref: "#/components/parameters/idempotencyKey"}
        - &requestNumber {$ref: "#/components/parameters/requestNumber"}
        - &traceparent {$ref: "#/components/parameters/traceparent"}
        - &tracestate {$ref: "#/components/parameters/tracestate"}
        - {name: topic, in: query, schema: {type: string}}
        - {name: cacheMode, in: query, schema: {$ref: "#/components/schemas/CacheMode"}}
        - {name: editable, in: query, schema: {type: boolean}}
        - {name: serverEdits, in: query, schema: {type: boolean, default: true}}
        - {name: cause, in: query, schema: &sequence {$ref: "#/components/schemas/Sequence"}}
        - {name: ifSequence, in: query, description: The version that the topic must have; 0 for no value, schema: *sequence}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - $ref: "#/components/schemas/Message"
                - {type: array, minItems: 1, items: {$ref: "#/components/schemas/Message"}}
                - {description: "Any JSON payload, with topic in the query", nullable: true}
          application/octet-stream: {schema: {type: string, format: binary}}
      responses: &stored
        "200":
          description: Stored
          headers: {Idempotent-Replayed: {description: This is the answer to an earlier attempt, schema: {type: boolean}}}
          content:
            application/json:
              schema:
                type: object
                required: [count]
                properties: {count: *sequence, first: *sequence, last: *sequence}
        <<: *refusals
  /api/bus/void:
    post:
      operationId: void
      summary: Void one topic, or at one point in the order all that match filters
      x-role: OPERATOR
      parameters: [*application, *idempotencyKey, *requestNumber, *traceparent, *tracestate]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - type: object
                  required: [topic]
                  additionalProperties: false
                  properties: {topic: {type: string}, ifSequence: *sequence, cause: *sequence}
                - type: object
                  required: [filters]
                  additionalProperties: false
                  properties: {filters: &texts {type: array, items: {type: string}}}
      responses: *stored
  /api/bus/edit:
    post:
      operationId: edit
      summary: Ask for a value to be changed, and wait for the answer
      description: 409 for a stale version, 422 if the value's publisher rejects the edit, 504 if it does not answer in time.
      x-role: OPERATOR
      parameters: [*application, *traceparent, *tracestate]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [topic, patch]
              additionalProperties: false
              properties:
                topic: {type: string}
                id: {type: string, maxLength: 255, description: "Random text. For ten minutes, a repeat with it is the same edit"}
                patch: {description: A JSON merge patch}
                version: *sequence
                timeoutMs: {type: integer, minimum: 0, maximum: 300000}
      responses:
        "200":
          description: Accepted, and published under this number
          content: {application/json: {schema: {type: object, required: [sequenceNumber], properties: {sequenceNumber: *sequence}}}}
        <<: *refusals
  /api/bus/edits:
    get:
      operationId: edits
      summary: Requests to edit the application's values, by SSE or WebSocket
      description: The events are edit, heartbeat and problem. An edit that is still open when the stream closes is offered again.
      x-role: OPERATOR
      parameters:
        - *application
        - &named {name: application, in: query, description: "As Ordo-Application, for a browser's WebSocket", schema: {type: string}}
        - &batch {name: batch, in: query, description: "A WebSocket's message holds one or more events, one to a line", schema: {type: boolean}}
      responses: &events
        "101": {description: A WebSocket}
        "200": {description: Server-sent events, content: {text/event-stream: {}}}
        <<: *refusals
  /api/bus/edits/answer:
    post:
      operationId: answerEdit
      summary: Accept an edit with the new payload, or reject it
      description: It is safe to repeat. 409 if the value has changed meanwhile, and 504 if the edit has timed out.
      x-role: OPERATOR
      parameters: [*application]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id, accept]
              additionalProperties: false
              properties: {id: {type: string}, accept: {type: boolean}, payload: {nullable: true}, reason: {type: string}}
      responses:
        "200":
          description: Settled. An acceptance has the new value's number
          content: {application/json: {schema: {type: object, properties: {sequenceNumber: *sequence}}}}
        <<: *refusals
  /api/bus/types:
    get:
      operationId: types
      summary: The types that the key may read, by name, with their counts of cached topics
      x-role: VIEWER
      responses:
        "200":
          description: The types
          content:
            application/json:
              schema:
                type: object
                required: [types]
                properties:
                  types:
                    type: array
                    items:
                      type: object
                      required: [name, encoding, version, topics]
                      properties:
                        name: {type: string}
                        encoding: {type: string}
                        version: {type: integer}
                        description: {type: string}
                        retired: {type: boolean}
                        topics: {type: integer}
        <<: *refusals
  /api/bus/snapshot:
    get:
      operationId: snapshot
      summary: The cached values, as of one sequence number
      x-role: VIEWER
      parameters:
        - &filter {$ref: "#/components/parameters/filter"}
        - &where {name: where, in: query, description: An expression that values must pass, schema: {type: string}}
        - name: asOf
          in: query
          description: The cache just after this sequence number, or at this time. By default now.
          schema: &moment {type: string, example: "2026-03-01T09:30:00Z"}
        - &format {name: format, in: query, description: jsonl gives one message to a line, schema: {type: string, enum: [json, jsonl]}}
      responses:
        "200":
          description: The values, in sequence order
          content: &listing
            application/json: {schema: {$ref: "#/components/schemas/Listing"}}
            application/x-ndjson: {}
        <<: *refusals
  /api/bus/log:
    get:
      operationId: log
      summary: The journal up to now
      x-role: VIEWER
      parameters:
        - *filter
        - *format
        - {name: from, in: query, description: A sequence number or a time. By default the oldest retained., schema: *moment}
        - {name: to, in: query, description: A sequence number or a time. By default the latest., schema: *moment}
        - {name: limit, in: query, description: "At most 1000. By default 500, or none for jsonl", schema: {type: integer}}
        - {name: cursor, in: query, description: A position to go on after, schema: {type: string}}
      responses:
        "200":
          description: A page of messages
          headers: {X-Next-Cursor: {description: Present while more remain, schema: {type: string}}}
          content: *listing
        <<: *refusals
  /api/bus/stream:
    get:
      operationId: stream
      summary: The cache and then every later message, by SSE or WebSocket
      description: >-
        The events are message, snapshot, leave, evict, heartbeat and problem. On a WebSocket each is a text message
        with event, id and data. A browser offers the subprotocols ordo.v1 and ordo.key.KEY.
      x-role: VIEWER
      parameters:
        - *application
        - *filter
        - *where
        - {name: conflate, in: query, description: Send a slow reader only the newest of each topic, schema: {type: boolean}}
        - {name: from, in: query, description: "A sequence number, a time or now, in place of the snapshot", schema: {type: string}}
        - {name: after, in: query, description: A position to resume after, schema: {type: string}}
        - {name: Last-Event-ID, in: header, description: "As after, over which it wins", schema: {type: string}}
        - *named
        - *batch
      responses: *events
  /api/bus/why:
    get:
      operationId: why
      summary: A message and all that led to it, from the latest back
      x-role: VIEWER
      parameters: &aboutAMessage
        - {name: sequenceNumber, in: query, required: true, schema: *sequence}
        - {name: causesOnly, in: query, description: Leave out other inputs and lookups, schema: {type: boolean}}
        - &stepLimit {name: limit, in: query, description: At most 1000. By default 500., schema: {type: integer}}
        - &stepCursor {name: cursor, in: query, description: That of the page before, schema: {type: string}}
      responses: &lineage
        "200":
          description: A page of steps
          headers: {X-Next-Cursor: {description: Present while more remain, schema: {type: string}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Lineage"}}}
        <<: *refusals
  /api/bus/effects:
    get:
      operationId: effects
      summary: A message and all that followed from it, in sequence order
      x-role: VIEWER
      parameters: *aboutAMessage
      responses: *lineage
  /api/bus/trace:
    get:
      operationId: trace
      summary: The messages of one trace, in sequence order
      x-role: VIEWER
      parameters:
        - {name: traceId, in: query, required: true, schema: {type: string, minLength: 1}}
        - *stepLimit
        - *stepCursor
      responses: *lineage
  /api/bus/history:
    get:
      operationId: history
      summary: One topic's messages, from the latest back
      x-role: VIEWER
      parameters:
        - {name: topic, in: query, required: true, schema: {type: string}}
        - {name: before, in: query, description: Only messages with lower numbers, schema: {type: integer, minimum: 1}}
        - {name: limit, in: query, description: At most 1000. By default 100., schema: {type: integer}}
      responses:
        "200":
          description: A page of messages
          content:
            application/json:
              schema:
                type: object
                required: [messages]
                properties:
                  messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
                  nextBefore: {type: integer, description: Present while more remain. Give it as before.}
                  trimmedThrough: {type: integer, description: "On the last page, if retention has taken the messages up to this one"}
        <<: *refusals
  /api/bus/application:
    get:
      operationId: application
      summary: The request's application, and the last number that it stored
      x-role: VIEWER
      parameters: [*application]
      responses:
        "200":
          description: The number is 0 if it has stored none
          content:
            application/json:
              schema:
                type: object
                required: [name, lastApplicationSequenceNumber]
                properties:
                  name: {type: string}
                  lastApplicationSequenceNumber: {type: integer, minimum: 0}
        <<: *refusals
  /api/bus/whoami:
    get:
      operationId: whoami
      summary: What the request's key may do
      x-role: VIEWER
      responses: &oneKey
        "200": {description: The key, content: &keyBody {application/json: {schema: &key {$ref: "#/components/schemas/Key"}}}}
        <<: *refusals
  /api/bus/keys:
    get:
      operationId: listKeys
      summary: The keys, without their secrets
      x-role: ADMIN
      responses:
        "200": {description: By name, content: {application/json: {schema: {type: array, items: *key}}}}
        <<: *refusals
    post:
      operationId: createKey
      summary: Make a key
      x-role: ADMIN
      requestBody: {required: true, content: *keyBody}
      responses:
        "201": {description: "The key, with its secret unless sha256 was given", content: *keyBody}
        <<: *refusals
  /api/bus/keys/{name}:
    delete:
      operationId: revokeKey
      summary: End a key, with its connections and streams
      x-role: ADMIN
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      responses: *oneKey
  /api/sessions:
    post:
      operationId: applySession
      summary: "Store a session, in place of any with its id"
      x-role: ADMIN
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {$ref: "#/components/schemas/Success"}}}
        <<: *refusals
    get:
      operationId: listSessions
      summary: "The ids, sorted"
      x-role: VIEWER
      parameters:
        - {name: limit, in: query, schema: {type: integer}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        "200":
          description: Done
          headers: {X-Next-Cursor: {description: Present while more remain, schema: {type: string}}}
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: array, items: {type: string}}}}]}}}
        <<: *refusals
  /api/sessions/validate:
    post:
      operationId: validateWorkflow
      summary: "Check a workflow or a session; 200 even if it is invalid"
      x-role: ADMIN
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/Validation"}}}]}}}
        <<: *refusals
  /api/sessions/summaries:
    get:
      operationId: summarizeSessions
      summary: "A row for each session"
      x-role: VIEWER
      parameters:
        - {name: limit, in: query, schema: {type: integer}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        "200":
          description: Done
          headers: {X-Next-Cursor: {description: Present while more remain, schema: {type: string}}}
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/SessionRow"}}}}]}}}
        <<: *refusals
  /api/sessions/{s}:
    parameters:
      - &session {name: s, in: path, required: true, description: The session, schema: {type: string}}
    get:
      operationId: getSession
      summary: "One session"
      x-role: VIEWER
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/SessionRow"}}}]}}}
        <<: *refusals
    delete:
      operationId: deleteSession
      summary: "Remove a session; 409 while it has unfinished runs, unless forced"
      x-role: ADMIN
      parameters:
        - {name: force, in: query, schema: {type: boolean}}
      responses:
        "204": {description: Removed}
        <<: *refusals
  /api/sessions/{s}/config:
    parameters: [*session]
    get:
      operationId: getSessionFile
      summary: "The file, ready to apply"
      x-role: VIEWER
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: object}}}]}}}
        <<: *refusals
  /api/sessions/{s}/workflows:
    parameters: [*session]
    get:
      operationId: listWorkflows
      summary: "The session's workflows"
      x-role: VIEWER
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/WorkflowRow"}}}}]}}}
        <<: *refusals
  /api/sessions/{s}/workflows/{w}:
    parameters:
      - *session
      - &workflow {name: w, in: path, required: true, description: The workflow, schema: {type: string}}
    get:
      operationId: getWorkflow
      summary: "The definition"
      x-role: VIEWER
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: object}}}]}}}
        <<: *refusals
    delete:
      operationId: deleteWorkflow
      summary: "Remove a workflow; 409 while it has unfinished runs, unless forced"
      x-role: ADMIN
      parameters:
        - {name: force, in: query, schema: {type: boolean}}
      responses:
        "204": {description: Removed}
        <<: *refusals
  /api/plugins:
    get:
      operationId: listNodeTypes
      summary: "The node types"
      x-role: VIEWER
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/NodeTypeRow"}}}}]}}}
        <<: *refusals
  /api/plugins/{type}:
    parameters:
      - {name: type, in: path, required: true, description: The node type, schema: {type: string}}
    get:
      operationId: getNodeType
      summary: "One node type, with its options"
      x-role: VIEWER
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/NodeType"}}}]}}}
        <<: *refusals
  /api/workflow/start:
    post:
      operationId: startRun
      summary: "Start a run. A priority or a version needs ADMIN"
      x-role: OPERATOR
      parameters:
        - {name: Idempotency-Key, in: header, description: For ten minutes a repeat gets the first id, schema: {type: string}}
        - *traceparent
        - *tracestate
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RunStart"}}}}
      responses:
        "202":
          description: The run is in the journal
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/RunId"}}}]}}}
        <<: *refusals
  /api/workflow/{s}/history:
    parameters: [*session]
    get:
      operationId: listSessionRuns
      summary: "The session's runs, newest first"
      x-role: VIEWER
      parameters:
        - {name: workflowId, in: query, schema: {type: string}}
        - {name: status, in: query, schema: {type: string}}
        - {name: text, in: query, schema: {type: string}}
        - {name: since, in: query, schema: {type: string}}
        - {name: until, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        "200":
          description: Done
          headers: {X-Next-Cursor: {description: Present while more remain, schema: {type: string}}}
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Run"}}}}]}}}
        <<: *refusals
  /api/workflow/{s}/{w}/stop:
    parameters: [*session, *workflow]
    post:
      operationId: stopWorkflow
      summary: "Stop every unfinished run"
      x-role: OPERATOR
      parameters:
        - {name: mode, in: query, schema: {type: string, enum: [DRAIN, CANCEL, KILL], default: DRAIN}}
        - {name: tree, in: query, schema: {type: boolean}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/RunIds"}}}]}}}
        <<: *refusals
  /api/executions:
    get:
      operationId: listRuns
      summary: "All sessions' runs, newest first"
      x-role: VIEWER
      parameters:
        - {name: workflowId, in: query, schema: {type: string}}
        - {name: status, in: query, schema: {type: string}}
        - {name: text, in: query, schema: {type: string}}
        - {name: since, in: query, schema: {type: string}}
        - {name: until, in: query, schema: {type: string}}
        - {name: sessionId, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        "200":
          description: Done
          headers: {X-Next-Cursor: {description: Present while more remain, schema: {type: string}}}
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Run"}}}}]}}}
        <<: *refusals
  /api/executions/{e}:
    parameters:
      - &run {name: e, in: path, required: true, description: The execution, schema: {type: string}}
    get:
      operationId: getRun
      summary: "A run and its nodes"
      x-role: VIEWER
      parameters:
        - {name: sessionId, in: query, schema: {type: string}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/Run"}}}]}}}
        <<: *refusals
  /api/executions/{e}/stop:
    parameters: [*run]
    post:
      operationId: stopRun
      summary: "Stop a run"
      x-role: OPERATOR
      parameters:
        - {name: mode, in: query, schema: {type: string, enum: [DRAIN, CANCEL, KILL], default: DRAIN}}
        - {name: tree, in: query, schema: {type: boolean}}
      responses: &steered
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/RunId"}}}]}}}
        <<: *refusals
  /api/executions/{e}/pause:
    parameters: [*run]
    post:
      operationId: pauseRun
      summary: "Stop all work and clocks"
      x-role: OPERATOR
      responses: *steered
  /api/executions/{e}/resume:
    parameters: [*run]
    post:
      operationId: resumeRun
      summary: "Undo a pause"
      x-role: OPERATOR
      responses: *steered
  /api/executions/{e}/nodes/{n}/pause:
    parameters:
      - *run
      - &node {name: n, in: path, required: true, description: The node, schema: {type: string}}
    post:
      operationId: pauseNode
      summary: "Keep one node from starting work"
      x-role: OPERATOR
      responses: *steered
  /api/executions/{e}/nodes/{n}/resume:
    parameters: [*run, *node]
    post:
      operationId: resumeNode
      summary: "Undo a node's pause"
      x-role: OPERATOR
      responses: *steered
  /api/executions/{e}/restart:
    parameters: [*run]
    post:
      operationId: restartRun
      summary: "Start a new run with the same payload"
      x-role: OPERATOR
      responses: *steered
  /api/executions/{e}/restart/{n}:
    parameters: [*run, *node]
    post:
      operationId: restartFromNode
      summary: "Start a new run at a node"
      x-role: OPERATOR
      responses: *steered
  /api/executions/{e}/nodes/{n}/retry:
    parameters: [*run, *node]
    post:
      operationId: retryNode
      summary: "Start a new run at a node that failed"
      x-role: OPERATOR
      responses: *steered
  /api/executions/{e}/recover:
    parameters: [*run]
    post:
      operationId: recoverRun
      summary: "Go on with an ABORTED run as a new one"
      x-role: OPERATOR
      responses: *steered
  /api/executions/{e}/priority:
    parameters: [*run]
    post:
      operationId: setPriority
      summary: "Move a queued run"
      x-role: OPERATOR
      parameters:
        - {name: priority, in: query, schema: {type: number}}
      responses: *steered
  /api/scheduler/limits:
    get:
      operationId: getLimits
      summary: "The limits, and how the runs stand with them"
      x-role: VIEWER
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/Limits"}}}]}}}
        <<: *refusals
    post:
      operationId: setLimits
      summary: "Set the limits; 0 is none"
      x-role: ADMIN
      parameters:
        - {name: maxConcurrent, in: query, schema: {type: integer}}
        - {name: maxPerWorkflow, in: query, schema: {type: integer}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/Limits"}}}]}}}
        <<: *refusals
  /api/sessions/{s}/inputs:
    parameters: [*session]
    get:
      operationId: listInputs
      summary: "Approvals, newest first"
      x-role: VIEWER
      parameters:
        - {name: state, in: query, schema: {type: string}}
        - {name: workflowId, in: query, schema: {type: string}}
        - {name: executionId, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        "200":
          description: Done
          headers: {X-Next-Cursor: {description: Present while more remain, schema: {type: string}}}
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Input"}}}}]}}}
        <<: *refusals
  /api/sessions/{s}/approvals:
    parameters: [*session]
    get:
      operationId: listApprovals
      summary: "Open approvals, oldest first"
      x-role: VIEWER
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Approval"}}}}]}}}
        <<: *refusals
  /api/executions/{e}/inputs/{id}/answer:
    parameters:
      - *run
      - {name: id, in: path, required: true, description: The input, schema: {type: string}}
    post:
      operationId: answerInput
      summary: "Settle an approval"
      x-role: OPERATOR
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/InputAnswer"}}}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/Input"}}}]}}}
        <<: *refusals
  /api/executions/{e}/nodes/{n}/signal:
    parameters: [*run, *node]
    post:
      operationId: signalNode
      summary: "Answer for the message that has waited longest at a node"
      x-role: OPERATOR
      parameters:
        - {name: name, in: query, schema: {type: string}}
        - {name: decision, in: query, schema: {type: string}}
        - {name: data, in: query, schema: {type: string}}
      responses: *steered
  /api/executions/{e}/status/stream:
    parameters: [*run]
    get:
      operationId: streamStatus
      summary: "The run after each change"
      x-role: VIEWER
      parameters:
        - {name: includeHistory, in: query, schema: {type: boolean}}
      responses: &runEvents
        "200": {description: Server-sent events, content: {text/event-stream: {schema: {type: string}}}}
        <<: *refusals
  /api/sessions/{s}/executions/{e}/logs:
    parameters: [*session, *run]
    get:
      operationId: streamLog
      summary: "The run's log as text"
      x-role: VIEWER
      responses: *runEvents
  /api/sessions/{s}/executions/{e}/logs/entries:
    parameters: [*session, *run]
    get:
      operationId: streamLogEntries
      summary: "The run's log as JSON"
      x-role: VIEWER
      responses: *runEvents
  /api/sessions/{s}/executions/{e}/results:
    parameters: [*session, *run]
    get:
      operationId: getResults
      summary: "What reached the terminals; a stream if Accept asks for one"
      x-role: VIEWER
      parameters:
        - {name: afterCursor, in: query, schema: {type: integer}}
        - {name: nodeId, in: query, schema: {type: string}}
      responses:
        "200": {description: The results, content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}, text/event-stream: {schema: {type: string}}}}
        <<: *refusals
  /api/bus/graph:
    get:
      operationId: getWorkflowGraph
      summary: A workflow's status, and its graph with the counts of each node
      x-role: VIEWER
      parameters:
        - {name: sessionId, in: query, required: true, schema: {type: string}}
        - {name: workflowId, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: The current version, counted since it was applied or the server started
          content:
            application/json:
              schema:
                allOf:
                  - {$ref: "#/components/schemas/Graph"}
                  - required: [workflow]
                    properties:
                      workflow: {$ref: "#/components/schemas/WorkflowStatus"}
        <<: *refusals
  /api/executions/{e}/graph:
    parameters: [*run]
    get:
      operationId: getRunGraph
      summary: "The graph that a run started with, and its counts in that run"
      x-role: VIEWER
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/Graph"}}}]}}}
        <<: *refusals
  /api/executions/{e}/log:
    parameters: [*run]
    get:
      operationId: getLog
      summary: "The run's log so far"
      x-role: VIEWER
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/LogLine"}}}}]}}}
        <<: *refusals
  /api/executions/{e}/results:
    parameters: [*run]
    get:
      operationId: getRunResults
      summary: "What reached the terminals, without naming the session"
      x-role: VIEWER
      parameters:
        - {name: afterCursor, in: query, schema: {type: integer}}
        - {name: nodeId, in: query, schema: {type: string}}
      responses:
        "200": {description: The results, content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}, text/event-stream: {schema: {type: string}}}}
        <<: *refusals
  /api/inputs:
    get:
      operationId: listAllInputs
      summary: "All sessions' approvals, newest first"
      x-role: VIEWER
      parameters:
        - {name: sessionId, in: query, schema: {type: string}}
        - {name: state, in: query, schema: {type: string}}
        - {name: workflowId, in: query, schema: {type: string}}
        - {name: executionId, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        "200":
          description: Done
          headers: {X-Next-Cursor: {description: Present while more remain, schema: {type: string}}}
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Input"}}}}]}}}
        <<: *refusals
  /api/events/stream:
    get:
      operationId: streamEvents
      summary: "Changes in all runs from now on; a slow reader loses some"
      x-role: VIEWER
      parameters:
        - {name: executionId, in: query, schema: {type: string}}
        - {name: type, in: query, schema: {type: string}}
        - {name: severity, in: query, schema: {type: string}}
      responses: *runEvents
  /hooks/{s}/{path}:
    parameters:
      - *session
      - {name: path, in: path, required: true, description: "The trigger's path, which may hold slashes", schema: {type: string}}
    post:
      operationId: webhook
      summary: "Start the workflow with this WEBHOOK_TRIGGER; the body must be signed"
      security: []
      parameters: [*traceparent, *tracestate]
      responses:
        "202":
          description: The run is in the journal
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Success"}, {properties: {data: {$ref: "#/components/schemas/RunId"}}}]}}}
        default: *failure
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    header: {type: apiKey, in: header, name: X-API-Key}
  parameters:
    application:
      name: Ordo-Application
      in: header
      description: The name to act under, percent-encoded. A key fixes it.
      schema: {type: string}
    idempotencyKey:
      name: Idempotency-Key
      in: header
      description: For at least an hour, a repeat stores nothing and gets the first answer
      schema: {type: string, minLength: 1, maxLength: 255}
    requestNumber:
      name: Ordo-Request-Number
      in: header
      description: Lets one Idempotency-Key serve a series of requests, of which only the latest is remembered
      schema: {type: integer, format: int64, minimum: 1}
    traceparent:
      name: traceparent
      in: header
      description: The caller's span, as in W3C Trace Context. An invalid one is ignored.
      schema: {type: string}
    tracestate:
      name: tracestate
      in: header
      schema: {type: string}
    filter:
      name: filter
      in: query
      description: Type/source/group/id, with * for any part. By default every topic.
      schema: {type: array, maxItems: 1024, items: {type: string}}
  responses:
    NoKey:
      description: The key is missing, wrong, revoked or expired. There is no body.
      headers: &reason {Ordo-Problem: {description: A Problem as percent-encoded JSON, schema: {type: string}}}
    Forbidden:
      description: Refused. For a role, session, Host or Origin there is no body; for a topic it is a Failure.
      headers: *reason
    Failure:
      description: Refused or failed
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
  schemas:
    Sequence: {type: integer, format: int64, minimum: 0}
    CacheMode: {type: string, enum: [CACHE, CACHE_FOREVER, DO_NOT_CACHE]}
    Header:
      type: object
      description: A publisher may set cacheMode, editable, voided, causeSequenceNumber, applicationSequenceNumber and publicationNanoTime.
      additionalProperties: false
      properties:
        sequenceNumber: *sequence
        sequencerNanoTime: &integer {type: integer, format: int64}
        relayNanoTime: *integer
        messageType: {type: string, enum: [LIVE, CACHED]}
        applicationId: *integer
        applicationName: &text {type: string}
        applicationSequenceNumber: *sequence
        publicationNanoTime: *integer
        causeSequenceNumber: *sequence
        voided: &boolean {type: boolean}
        editable: *boolean
        cacheMode: {$ref: "#/components/schemas/CacheMode"}
        payloadSchemaId: *integer
        payloadTemplateId: *integer
        topicSource: *text
        topicGroup: *text
        topicId: *text
    Message:
      type: object
      description: Only one from inside a workflow, as in a dead letter, may lack a topic.
      additionalProperties: false
      properties:
        topic: {type: string, example: Quote/ebs/fx/EUR/USD}
        header: {$ref: "#/components/schemas/Header"}
        payload: {description: Any JSON value, nullable: true}
        payloadBase64: {type: string, format: byte}
        ifSequence: {type: integer, format: int64, minimum: 0, writeOnly: true, description: The version that the topic must have; 0 for no value}
        serverEdits: {type: boolean, default: true, writeOnly: true, description: False sends an editable value's edits to /api/bus/edits}
        inputs: {type: array, items: *sequence}
        id: *text
        traceId: *text
        traceparent: *text
        tracestate: *text
        correlationId: *text
        timestamp: &time {type: string, format: date-time}
        metadata: {type: object}
        sequenceId: *text
        sequenceNumber: *integer
        sequenceSize: *integer
        expiration: *integer
        priority: *integer
        replyTo: *text
        formatIndicator: *text
        retryCount: *integer
        controlMessage: *boolean
        origDest: *text
        failureReason: *text
        exceptionDetail: *text
        workflowId: *text
        sourceNodeId: *text
        sourcePort: *text
        messageHistory: *texts
    Listing:
      type: object
      required: [messages, sequenceNumber, position]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        sequenceNumber: *sequence
        position: {type: string, description: "Where to go on from, as a stream's after or a log's cursor"}
    Lineage:
      type: object
      required: [steps, sequenceNumber]
      properties:
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
        sequenceNumber: {type: integer, format: int64, description: The whole answer is complete up to this message}
        cursor: {type: string, description: Present while more remain}
    Step:
      type: object
      required: [sequenceNumber]
      additionalProperties: false
      properties:
        sequenceNumber: *sequence
        message: {$ref: "#/components/schemas/Message"}
        via: {type: integer, format: int64, description: The earlier step that led to this one}
        link: {type: string, enum: [cause, input, lookup]}
        tookNanos: {type: integer, format: int64, description: From its cause to it}
        hidden: {type: boolean, description: The key may not read it}
        trimmed: {type: boolean, description: Retention has taken it from the journal}
        causeTrimmed: *boolean
        workflow:
          type: object
          description: Present if one of Ordo's workflows published it
          properties:
            sessionId: *text
            workflowId: *text
            version: *integer
            executionId: *text
            nodes: *texts
            attempts: *integer
            lookups: {type: array, items: *sequence}
    Key:
      type: object
      required: [name]
      additionalProperties: false
      properties:
        name: *text
        role: {type: string, enum: [VIEWER, OPERATOR, ADMIN]}
        application: *text
        publish: *texts
        subscribe: *texts
        edit: *texts
        sessions: *texts
        requestsPerMinute: *integer
        expires: *time
        created: {type: string, format: date-time, readOnly: true}
        createdBy: {type: string, readOnly: true}
        key: {type: string, readOnly: true, description: "The secret, shown once"}
        sha256: {type: string, writeOnly: true, description: "The hash, in hexadecimal, of a long random secret that the caller chose"}
    Status:
      type: object
      required: [version, bus, epoch, sequenceNumber, cache, keys, connected, subscribers]
      properties:
        version: *text
        started: *time
        bus: *text
        epoch: *text
        sequenceNumber: *sequence
        journal: {type: object, properties: {sync: *text, oldest: *sequence, bytes: *integer, diskFull: *boolean}}
        index: {type: object, description: The lineage index, properties: {lag: *sequence, bytes: *integer}}
        relay:
          type: object
          description: A relay has this in place of journal
          properties: {upstream: *text, ready: *boolean, problem: *text, lag: *sequence}
        cluster:
          type: object
          description: A cluster's node has this, and only the active one has journal
          properties:
            name: *text
            node: *text
            role: {type: string, enum: [active, standby]}
            active: *text
            ready: *boolean
            problem: *text
            lag: *sequence
            takeovers: *integer
            nodes:
              type: array
              items: {type: object, properties: {address: *text, role: *text, ready: *boolean, sequenceNumber: *sequence}}
            nats: {type: object, properties: {server: *text, leader: *text, replicas: *integer, current: *integer, bytes: *integer}}
        cache: {type: object, properties: {topics: *integer, bytes: *integer, maxBytes: *integer}}
        types: *integer
        applications: *integer
        connections: *integer
        sharedMemoryConnections: *integer
        keys: *boolean
        connected:
          type: array
          items: {type: object, properties: {name: *text, connections: *integer, publishers: *integer, leader: *text, fence: *sequence}}
        subscribers:
          type: array
          items: {type: object, properties: {name: *text, application: *text, filters: *texts, lag: *sequence, replaying: *boolean, slow: *boolean}}
        workflows: {type: array, items: {$ref: "#/components/schemas/WorkflowStatus"}}
        process: {type: object, properties: {allocations: *integer, heapBytes: *integer}}
    WorkflowStatus:
      type: object
      required: [sessionId, workflowId, version, state, lag]
      properties:
        sessionId: *text
        workflowId: *text
        version: *integer
        state: {type: string, enum: [READY, RUNNING, WAITING, STOPPED]}
        position: *sequence
        lag: *sequence
        outputs: *integer
        unfinished: *integer
        deadLetters: *integer
        stateBytes: *integer
        error: *text
        stoppedAt: *sequence
    Applied:
      type: object
      required: [workflows]
      properties:
        warnings: {$ref: "#/components/schemas/Problems"}
        workflows:
          type: array
          items:
            type: object
            required: [sessionId, workflowId, change, version]
            properties:
              sessionId: *text
              workflowId: *text
              change: {type: string, enum: [CREATED, UPDATED, UNCHANGED, REMOVED]}
              version: *integer
              from: {type: integer, format: int64, description: The first message that it will read}
              cache: {type: boolean, description: It reads the cache first}
              dropped: {type: integer, description: Unfinished messages that were given up}
              held:
                type: object
                description: What became of the old version's state
                properties: {kept: *integer, regrouped: *integer, stranded: *integer, keysKept: *integer, keysForgotten: *integer}
    Skipped:
      type: object
      required: [sessionId, workflowId]
      properties: {sessionId: *text, workflowId: *text, sequenceNumber: *sequence, nodeId: *text, drop: *boolean, first: *sequence, last: *sequence}
    Problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    Problem:
      type: object
      required: [code, cause]
      properties: {code: *text, at: *text, cause: *text, mend: *text}
    Failure:
      type: object
      required: [timestamp, status, error, message, path, problems]
      properties:
        timestamp: *time
        status: *integer
        error: *text
        message: *text
        path: *text
        errors: {type: array, items: {type: object, properties: {field: *text, message: *text}}}
        problems: {$ref: "#/components/schemas/Problems"}
    Success:
      type: object
      required: [timestamp, status, message]
      properties: {timestamp: *time, status: *integer, message: *text}
    SessionRow:
      type: object
      required: [sessionId, name, description, initiator, tags, projectPath]
      properties:
        {sessionId: *text, name: *text, description: *text, initiator: *text, projectPath: *text, tags: *texts, workflowCount: *integer, workflowIds: *texts}
    WorkflowRow:
      type: object
      required: [workflowId, nodeCount, edgeCount]
      properties: {workflowId: *text, description: *text, nodeCount: *integer, edgeCount: *integer, status: *text}
    Validation:
      type: object
      required: [valid, outputPorts]
      properties:
        valid: *boolean
        message: *text
        outputPorts: {type: object, description: By node, additionalProperties: *texts}
        problems: {$ref: "#/components/schemas/Problems"}
        warnings: {$ref: "#/components/schemas/Problems"}
    NodeTypeRow:
      type: object
      required: [type, category, tier, restricted, enabled]
      properties: {type: *text, category: &category {type: string, enum: [TRIGGER, PROCESSOR, TERMINAL]}, tier: *text, restricted: *boolean, enabled: *boolean}
    NodeType:
      type: object
      required: [type, category, outputPorts, configSchema]
      properties:
        type: *text
        category: *category
        description: *text
        usagePattern: *text
        outputPorts: *texts
        configSchema:
          type: array
          items:
            type: object
            properties: {name: *text, type: *text, required: *boolean, defaultValue: &any {nullable: true}, options: *texts, description: *text}
    LogLine:
      type: object
      required: [pluginId, level, message, timestamp]
      properties: {executionId: *text, pluginId: *text, pluginName: *text, stream: *text, level: *text, message: *text, timestamp: *time}
    Approval:
      type: object
      required: [executionId, workflowId, nodeId, name, since]
      properties: {executionId: *text, workflowId: *text, nodeId: *text, name: *text, since: *time}
    RunIds: {type: object, required: [executionIds], properties: {executionIds: *texts}}
    RunId: {type: object, required: [executionId], properties: {executionId: *text}}
    RunStart:
      type: object
      required: [sessionId, workflowId]
      additionalProperties: false
      properties:
        sessionId: *text
        workflowId: *text
        initiator: *text
        payload: {type: object}
        options: {type: object, additionalProperties: false, properties: {priority: {type: number}, version: *integer}}
    Run:
      type: object
      description: Lists leave out all from controlState on.
      required: [executionId, sessionId, workflowId, status, startTime]
      properties:
        executionId: *text
        sessionId: *text
        workflowId: *text
        status: {type: string, enum: [QUEUED, RUNNING, SUCCESS, FAILURE, ERROR, STOPPED, CANCELLED, TIMED_OUT, ABORTED]}
        startTime: *time
        endTime: *time
        initiator: *text
        controlState: {type: string, enum: [PAUSED, RESUMED, DRAINING]}
        definitionVersion: *integer
        parentExecutionId: *text
        rootExecutionId: *text
        restartOf: *text
        traceId: *text
        error: *text
        deadLetters: *integer
        tasks:
          type: array
          items:
            type: object
            required: [nodeId, module, status, metadata]
            properties: {nodeId: *text, module: *text, status: *text, startTime: *time, endTime: *time, controlState: *text, error: *text, metadata: {type: object}}
    Results:
      type: object
      required: [executionId, complete, truncated, nextCursor, events]
      properties:
        executionId: *text
        complete: {type: boolean}
        status: *text
        truncated: {type: boolean}
        nextCursor: *integer
        deadLetters: *integer
        events:
          type: array
          items:
            type: object
            required: [kind, sequence, truncated, timestamp]
            properties:
              kind: {type: string, enum: [RESULT, NODE_END, EXECUTION_END]}
              nodeId: *text
              sequence: *integer
              payload: *any
              status: *text
              truncated: *boolean
              timestamp: *time
    Limits:
      type: object
      required: [maxConcurrent, maxPerWorkflow, running, queued, queueCapacity]
      properties:
        maxConcurrent: *integer
        maxPerWorkflow: *integer
        running: *integer
        queued: *integer
        queueCapacity: *integer
        ended: {type: object, description: Runs by status since the server started, additionalProperties: *integer}
    Input:
      type: object
      required: [id, version, state, executionId, workflowId, nodeId, context, createdAt]
      properties:
        state: {type: string, enum: [OPEN, ANSWERED, EXPIRED, CANCELLED]}
        id: *text
        version: *integer
        executionId: *text
        sessionId: *text
        workflowId: *text
        nodeId: *text
        createdAt: *time
        settledAt: *time
        context: {type: object, required: [signal], properties: {signal: *text, payload: *any}}
        answer: {$ref: "#/components/schemas/InputAnswer"}
    Graph:
      type: object
      required: [since, nodes, edges]
      properties:
        description: *text
        since: {type: string, format: date-time, description: When the counts began}
        nodes:
          type: array
          items:
            type: object
            required: [nodeId, type, in, out, failed, dropped, waiting, deadLetters]
            properties:
              nodeId: *text
              type: *text
              category: *category
              ports: {type: array, items: *text}
              config: {type: object}
              in: *integer
              out: *integer
              failed: *integer
              dropped: *integer
              waiting: *integer
              deadLetters: *integer
              lastError: {type: object, required: [message, time], properties: {message: *text, time: *time, sequenceNumber: *integer}}
        edges:
          type: array
          items: {type: object, required: [source, sourcePort, target], properties: {source: *text, sourcePort: *text, target: *text}}
    InputAnswer:
      type: object
      required: [decision]
      additionalProperties: false
      properties: {decision: *text, text: *text, data: {}, rationale: *text, expectedVersion: *integer}
