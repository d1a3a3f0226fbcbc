document:
  dsl: 1.0.3
  namespace: examples
  name: restock
  version: 1.0.0
do:
  - awaitStock:
      try:
        - poll:
            call: checkStock
            readOnly: true
            with: { sku: '${ .sku }' }
            # For the supplier's real failures. "Not yet" names its own delay.
            retry: { delay: 10s }
            timeout: { after: 1d, attempt: 30s }
        - order:
            call: placeOrder
            with: { sku: '${ .sku }' }
            retry: { delay: 10s, limit: { duration: 1h } }
            # An order cannot be taken back, so one whose outcome is unknown waits for an operator.
            commit: true
      catch:
        errors:
          with: { type: https://serverlessworkflow.io/spec/1.0.0/errors/timeout }
        do:
          - giveUp:
              set: { sku: '${ .sku }', ordered: false }
