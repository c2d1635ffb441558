tests:
  - name: the sample file
    input: customers.csv
    expect:
      customers:
        - {name: Mira Okafor, email: mira@example.com, zip: "00501", balance: 1234.50}
        - {name: Jon Lindqvist, email: jon@example.org, zip: "98101", balance: 0}
      skipped:
        - {name: M. Okafor, skipped: repeats mira@example.com}
        - {name: Zoë Marchetti, skipped: no usable address}

  - name: two rows with no address are not repeats of each other
    input:
      - {Name: A, Email: null, Zip: null, Balance: 1}
      - {Name: B, Email: null, Zip: null, Balance: 2}
    expect:
      skipped:
        - {name: A, skipped: no usable address}
        - {name: B, skipped: no usable address}
