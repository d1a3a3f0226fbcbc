# A risky payment waits up to three days for a person's verdict. Without an approval, the held funds are released.
#
#   unwind run examples/fraud-review/fraud-review.yaml --steps examples/fraud-review/steps.ts \
#     --id review-2 --input '{ "orderId": "order-2", "cents": 90000 }'
#   unwind send --to review-2 --type review.decided --data '{ "approved": true }'    # in another terminal
#
# To see the deadline pass, run it under another id with --virtual-time.
document:
  dsl: '1.0.0'
  namespace: examples
  name: fraud-review
  version: '1.0.0'

use:
  retries:
    briefly:
      backoff: { exponential: {} }
      limit: { attempt: { count: 5 } }

do:
  - hold:
      call: holdFunds
      with: ${ $workflow.input }
      retry: briefly
      export: { as: '${ . }' }
      undo:
        after: attempt
        do:
          - release: { call: releaseFunds, with: '${ $undo }' }

  - score:
      call: scoreRisk
      readOnly: true
      with: ${ $workflow.input }
      retry: briefly

  - review:
      if: .risky
      do:
        # lint-ignore effect-without-undo: a verdict on an order that is gone changes nothing
        - ask:
            call: askForReview
            with: ${ $workflow.input }
            retry: briefly
        - verdict:
            listen:
              to:
                one: { with: { type: review.decided } }
            timeout: { after: 3d }
        - reject:
            if: .[0] | type != "object" or .approved != true
            raise:
              error: { type: PaymentRejected, status: 403 }

  - capture:
      call: captureFunds
      with: ${ $context }
      retry: briefly
      commit: true
