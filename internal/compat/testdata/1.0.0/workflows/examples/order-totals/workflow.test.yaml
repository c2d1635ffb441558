tests:
  - name: the sample file
    input: orders.jsonl
    expect:
      priced:
        - {order: A-1, lines: [{sku: pen, cents: 300}, {sku: pad, cents: 400}], total: 700}
        - {order: A-2, lines: [{sku: pen, cents: 2700}], total: 2700}
      refused:
        - {order: A-3, refused: no lines}
        - {order: A-4, refused: "missing field: lines"}

  - name: the discount starts at ten
    input:
      - {id: B-1, lines: [{sku: pen, qty: 9, price: 100}, {sku: pad, qty: 10, price: 100}]}
    expect:
      priced:
        - {order: B-1, lines: [{sku: pen, cents: 900}, {sku: pad, cents: 900}], total: 1800}

  - name: an empty order is refused
    payload: {id: B-2, lines: []}
    expect:
      refused: [{order: B-2, refused: no lines}]

  - name: a line with no price fails the run, and gives no short total
    input:
      - {id: B-3, lines: [{sku: pen, qty: 1, price: 100}, {sku: pad, qty: 1}]}
    fails: there is no key "price"
