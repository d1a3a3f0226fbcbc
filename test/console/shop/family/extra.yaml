document: { dsl: 1.0.3, namespace: shop, name: extra, version: 1.0.0 }
do:
  - charge:
      call: chargeCard
      with: ${ $workflow.input }
      undo:
        - refund: { call: refundCard, with: '${ $undo }' }
  - hold: { if: $workflow.input.holds, wait: 1h }
