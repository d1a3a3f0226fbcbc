# Three bookings side by side, all cancelled if one fails, and then a ticket that cannot be refunded.
#
#   unwind run examples/trip/trip.yaml --steps examples/trip/steps.ts --input '{ "traveller": "t-1", "city": "Lisbon" }'
#
# With the city Atlantis, the hotel refuses and the other bookings are cancelled.
document:
  dsl: '1.0.0'
  namespace: examples
  name: trip
  version: '1.0.0'

use:
  retries:
    briefly:
      backoff: { exponential: {} }
      limit: { attempt: { count: 5 } }

do:
  # A booking whose reply is lost may still stand, so each undo is registered before the attempt.
  - book:
      fork:
        branches:
          - flight:
              call: holdFlight
              with: ${ . }
              retry: briefly
              undo:
                after: attempt
                do:
                  - cancelFlight: { call: cancelBooking, with: '${ $undo }' }
          - hotel:
              call: bookHotel
              with: ${ . }
              retry: briefly
              undo:
                after: attempt
                do:
                  - cancelHotel: { call: cancelBooking, with: '${ $undo }' }
          - car:
              call: bookCar
              with: ${ . }
              retry: briefly
              undo:
                after: attempt
                do:
                  - cancelCar: { call: cancelBooking, with: '${ $undo }' }
      export: { as: '${ { flight: .[0], hotel: .[1], car: .[2] } }' }

  # From here the only way is forward: a cancel is refused, and a failure waits for an operator.
  - ticket:
      call: issueTicket
      with: ${ $context.flight }
      retry: briefly
      commit: true

  - itinerary:
      call: sendItinerary
      with: '${ { to: $workflow.input.traveller, ticket, hotel: $context.hotel, car: $context.car } }'
      retry: briefly
