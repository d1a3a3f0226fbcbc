document: { dsl: 1.0.3, namespace: shop, name: payout, version: 1.0.0, metadata: { onBug: block } }
use:
  dependencies:
    mailer: { breaker: { failures: 1, cooldown: 1h } }
do:
  - size:
      switch:
        - large: { when: .cents + 0 > 10000, then: review }
        - small: { then: each }
  - review:
      listen: { to: { one: { with: { type: payout.approved } } } }
      timeout: { after: 2d }
  - each:
      for: { in: '[1, 2, 3]' }
      do:
        - guard:
            try:
              - pay:
                  call: chargeCard
                  with: ${ $workflow.input }
                  undo:
                    - reverse: { call: refundCard, with: '${ $undo }' }
                    - tell: { call: sendMail, with: '${ $undo }' }
            catch:
              errors: { with: { type: Refused } }
              do:
                - note: { set: { skipped: true } }
  - receipt: { call: sendMail, with: '${ $workflow.input }', dependency: mailer, retry: { delay: 1s } }
