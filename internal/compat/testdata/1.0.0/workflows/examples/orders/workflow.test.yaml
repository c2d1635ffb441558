tests:
  - name: a small order is stored at once
    payload: {body: '{"id":"A-1","lines":[{"sku":"pen","qty":2}]}'}
    mocks:
      price: {payload: {status: 200, body: {cents: 150}}}
      store: {payload: {updated: 1}, times: 1}
    expect:
      done: [{id: A-1, cents: 300, lines: [{sku: pen, cents: 300}], stored: {updated: 1}}]

  - name: a large one that the manager rejects is not stored
    payload: {body: '{"id":"A-2","lines":[{"sku":"desk","qty":2}]}'}
    mocks:
      price: {payload: {status: 200, body: {cents: 40000}}}
    signals: {manager: reject}
    expect: {}

  - name: one with a line that cannot be priced is not stored
    payload: {body: '{"id":"A-3","lines":[{"sku":"pen","qty":2}]}'}
    mocks:
      price: {fail: the service is down}
    expect:
      lacks-a-line: [{items: [], count: 0, sources: [], complete: false, missing: [1]}]
    expectDeadLetters: [{sourceNodeId: price}]
