# The example's checkout, with undos that are registered only on success. So a step whose retries end in doubt can be
# settled by nothing but its reconciler, or a person.
document: { dsl: '1.0.0', namespace: soak, name: checkout, version: '1.0.0' }

use:
  retries:
    once: { delay: 50ms, limit: { attempt: { count: 1 } } }
  functions:
    find:
      call: http
      with: { method: get, endpoint: '${ $workflow.input.search + "/" + .idempotencyKey }' }
      output: { as: '${ { happened: (length > 0), output: .[0] } }' }

do:
  - reserve:
      call: http
      with:
        method: post
        endpoint: ${ $workflow.input.services + "/stock/reservations" }
        body: ${ $workflow.input | { orderId, sku, quantity } }
      retry: once
      reconcile: { step: find, settle: '${ $workflow.input.settle }', retry: { delay: 200ms } }
      undo:
        - release:
            call: http
            with:
              method: post
              endpoint: ${ $workflow.input.services + "/stock/releases" }
              body: { key: '${ $undo.idempotencyKey }' }

  - charge:
      call: http
      with:
        method: post
        endpoint: ${ $workflow.input.services + "/payments/charges" }
        body: ${ $workflow.input | { orderId, cents, card } }
      retry: once
      reconcile: { step: find, settle: '${ $workflow.input.settle }', retry: { delay: 200ms } }
      undo:
        - refund:
            call: http
            with:
              method: post
              endpoint: ${ $workflow.input.services + "/payments/refunds" }
              body: { key: '${ $undo.idempotencyKey }' }

  - ship:
      call: http
      with:
        method: post
        endpoint: ${ $workflow.input.services + "/shipping/shipments" }
        body: ${ $workflow.input | { orderId, address } }
      retry: once
      reconcile: { step: find, settle: '${ $workflow.input.settle }', retry: { delay: 200ms } }
      undo:
        - recall:
            call: http
            with:
              method: post
              endpoint: ${ $workflow.input.services + "/shipping/cancellations" }
              body: { key: '${ $undo.idempotencyKey }' }
