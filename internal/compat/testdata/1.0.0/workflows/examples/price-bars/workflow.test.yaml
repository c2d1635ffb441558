tests:
  - name: a bar comes when its minute ends, and not before
    now: 2030-03-01T09:00:00Z
    steps:
      - input:
          - {symbol: ACME, price: 10.25, qty: 100}
          - {symbol: ACME, price: 10.75, qty: 40}
      - wait: 59s
      - input: [{symbol: ACME, price: 10.5, qty: 60}]
      - expect: {}
      - wait: 1s
      - expect:
          publish:
            - {symbol: ACME, start: "2030-03-01T09:00:00Z", open: 10.25, high: 10.75, low: 10.25, close: 10.5, volume: 200}

  - name: each symbol has a topic of its own, and other types are not read
    steps:
      - message: {topic: Trade/x/eq/ACME, payload: {symbol: ACME, price: 1, qty: 1}}
      - message: {topic: Quote/x/eq/INITECH, payload: {symbol: INITECH, price: 2, qty: 1}}
      - message: {topic: Trade/x/eq/GLOBEX, payload: {symbol: GLOBEX, price: 3, qty: 1}}
      - wait: 1m
      - expectMessages:
          publish:
            - {topic: Bar/ordo/1m/ACME, header: {cacheMode: CACHE}}
            - {topic: Bar/ordo/1m/GLOBEX}

  - name: a price that is text gets into no bar
    input: [{symbol: ACME, price: n/a, qty: 1}]
    expectMessages:
      set-aside: [{failureReason: field price is not number}]
