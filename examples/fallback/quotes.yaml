document:
  dsl: 1.0.3
  namespace: examples
  name: quotes
  version: 1.0.0
use:
  dependencies:
    carrier:
      breaker: { failures: 3, cooldown: 1m }
      concurrency: 10
do:
  - quoteEach:
      for: { each: parcel, in: '${ .parcels }' }
      do:
        - quote:
            try:
              - live:
                  call: liveRate
                  with: '${ $parcel }'
                  readOnly: true
                  dependency: carrier
                  whenUnavailable: fail
            catch:
              errors:
                with: { status: 503 }
              do:
                - flat:
                    call: flatRate
                    with: '${ $parcel }'
                    readOnly: true
            export:
              as: '${ { quotes: ($context.quotes + [.]) } }'
        - pause:
            wait: 25s
      output:
        as: '${ $context.quotes }'
