document: { dsl: 1.0.3, namespace: shop, name: sync, version: 1.0.0 }
do:
  - push:
      call: reserveStock
      with: ${ . }
      retry: { delay: 0ms, limit: { attempt: { count: 2999 } } }
