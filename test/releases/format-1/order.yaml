document: { dsl: '1.0.3', namespace: kept, name: order, version: '1.0.0' }
do:
  - reserve:
      for: { in: '${ [range(.items // 1)] }' }
      do:
        - one: { call: reserve, undo: [{ release: { call: release } }] }
  - charge:
      call: charge
      retry: { delay: 1h }
      undo: { after: attempt, do: [{ refund: { call: refund } }] }
  - pause: { if: '${ $workflow.input.waits == "timer" }', wait: 3d }
  - review:
      if: ${ $workflow.input.waits == "event" }
      listen:
        to:
          one:
            with: { type: reviewed }
            correlate: { run: { from: '${ .data.run }', expect: '${ $workflow.id }' } }
  - ship: { call: ship }
