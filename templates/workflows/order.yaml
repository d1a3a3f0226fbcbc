document: { dsl: '1.0.3', namespace: shop, name: order, version: '1.0.0' }

use:
  retries:
    briefly:
      delay: 1s
      backoff: { exponential: { max: 30s } }
      limit: { attempt: { count: 5 } }

do:
  - charge:
      call: chargePayment
      with: ${ $workflow.input }
      retry: briefly
      # Registered before the attempt, since a charge whose reply was lost may still have gone through.
      undo:
        after: attempt
        do:
          - refund:
              call: refundPayment
              with:
                chargeKey: ${ $undo.idempotencyKey }

  - ship:
      call: bookShipment
      with: ${ $workflow.input }
      retry: briefly
      # Once the parcel has left, nothing is undone.
      commit: true
