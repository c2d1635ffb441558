tests:
  - name: a clean checkout may be released
    payload: {folder: app}
    mocks:
      status: {payload: {exitCode: 0, stdout: ""}, after: 20s}
    expect:
      verdict: [{release: true}]

  - name: uncommitted changes stop it
    payload: {folder: app}
    mocks:
      status: {payload: {exitCode: 0, stdout: " M main.go"}}
    expect:
      verdict: [{release: false, reason: uncommitted changes, details: [" M main.go"]}]

  - name: the check by itself, outside a repository
    workflow: clean-tree
    payload: {folder: downloads}
    mocks:
      status: {payload: {exitCode: 128, stdout: not a repository}}
    expectMessages:
      broken: [{messageHistory: [start, status, judge]}]
