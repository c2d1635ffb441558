tests:
  - name: a small refund is paid at once
    payload: {order: A-1, cents: 50000}
    mocks: &payments
      pay: {payload: {status: 201, body: {id: R-7}}, times: 1}
    expect:
      paid: [{order: A-1, refund: R-7}]

  - name: a large one waits for the manager
    payload: {order: A-2, cents: 50001}
    mocks: *payments
    steps:
      - wait: 47h
      - expect: {}
      - signal: {name: manager, decision: approve}
    expect:
      paid: [{order: A-2, refund: R-7}]

  - name: a rejected one is not paid
    payload: {order: A-3, cents: 90000}
    signals: {manager: reject}
    expect: {}

  - name: after two days with no answer someone must follow up
    payload: {order: A-4, cents: 90000}
    steps:
      - wait: 48h
      - expect:
          follow-up: [{order: A-4, cents: 90000}]

  - name: a short outage is ridden out
    payload: {order: A-5, cents: 100}
    mocks:
      pay:
        - {fail: connection refused, times: 2}
        - {payload: {status: 201, body: {id: R-8}}}
    expect:
      paid: [{order: A-5, refund: R-8}]

  - name: a long outage is followed up
    payload: {order: A-6, cents: 100}
    mocks:
      pay: {fail: connection refused}
    expectMessages:
      follow-up:
        - payload: {order: A-6, cents: 100}
          metadata: {failure.attempts: 3, failure.exception: java.io.IOException}
