document: { dsl: 1.0.3, namespace: shop, name: order, version: 1.0.0 }
do:
  - charge:
      call: chargeCard
      with: { id: own }
      undo:
        - refund: { call: refundCard, with: '${ $undo }' }
  - pause: { wait: 1ms }
  - guard:
      try:
        - extra:
            {
              run:
                { workflow: { name: extra, id: '${ $workflow.input.id + "-extra" }', input: '${ $workflow.input }' } },
            }
        - ship: { call: bookShipment, with: '${ $workflow.input }' }
      catch:
        do:
          - note: { set: { skipped: true } }
