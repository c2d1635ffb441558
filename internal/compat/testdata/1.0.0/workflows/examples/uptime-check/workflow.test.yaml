tests:
  - name: a quiet day sends nothing
    mocks:
      probe: {payload: {status: 200, success: true}, times: 576}
    steps:
      - wait: 24h
    stop: true
    expect: {}

  - name: a site that stays down is reported once an hour
    mocks:
      probe:
        - {when: payload.site == 'blog', payload: {status: 503, success: false}}
        - {payload: {status: 200, success: true}}
      chat: {}
    steps:
      - wait: 5m
      - expect:
          chat: [{text: "blog is down: status 503"}]
      - wait: 55m
      - expect: {}
      - wait: 10m
      - expect:
          chat: [{text: "blog is down: status 503"}]
    stop: true

  - name: a site that does not answer
    mocks:
      probe: {payload: {status: 0, success: false}, after: 10s}
      chat: {}
    steps:
      - wait: 5m9s
      - expect: {}
      - wait: 1s
    stop: true
    expect:
      chat: [{text: "shop is down: no answer"}, {text: "blog is down: no answer"}]
