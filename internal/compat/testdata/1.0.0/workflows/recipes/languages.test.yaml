tests:
  - name: expressions
    payload:
      kind: expressions
      n: 3
      big: 123456789012345678901234567890
      name: " é😀 "
      items: [{sku: A, qty: 1}, {sku: B, qty: 2}, {sku: C, qty: 5}]
    expect:
      out:
        - digits: 123456789012345678901234567890
          arithmetic: [3, 3.5, 3, 1024, -3, 255, 2147483648]
          joined: n=3 2.0 1.25E7
          comparisons: [true, true, false, true, false]
          absent: [none, null, 0]
          table: gone
          selected: [B, C]
          ends: [B, C]
          totals: [8, 5, 3]
          text: ["É😀", 5, 2, "'s"]
          patterns: [true, false, true]
          time: [9, 1893542400000]
  - name: a template
    payload: {kind: template, name: "<b>", vip: true}
    expect: {out: ["&lt;b&gt; <b>!"]}
  - name: placeholders
    env: {ORDO_VAR_PORT: "80"}
    payload: {kind: other, a: {b: 7}, list: [1, x]}
    expect: {out: [{key: "languages/7//80/[1, x]", value: null}]}
