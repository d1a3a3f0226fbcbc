document: { dsl: 1.0.3, namespace: shop, name: batch, version: 1.0.0 }
do:
  - each:
      for: { in: $workflow.input.items, concurrency: 8 }
      do:
        - guard:
            try:
              - charge:
                  call: chargeCard
                  with: ${ $item }
                  undo:
                    - refund: { call: refundCard, with: '${ $undo }' }
              - ship: { call: bookShipment, with: '${ $item }' }
            catch:
              do:
                - note: { set: { skipped: true } }
