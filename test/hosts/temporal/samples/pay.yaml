document: { dsl: '1.0.3', namespace: tests, name: pay, version: '1.0.0' }
do:
  - charge:
      call: charge
      undo:
        - refund: { call: refund, with: { payment: '${ . }' } }
