document: { dsl: 1.0.3, namespace: shop, name: trip, version: 1.0.0 }
do:
  - book:
      fork:
        branches:
          - flight:
              { call: bookFlight, with: '${ . }', undo: [cancelFlight: { call: cancelBooking, with: '${ $undo }' }] }
          - hotel: { call: bookHotel, with: '${ . }', undo: [cancelHotel: { call: cancelBooking, with: '${ $undo }' }] }
  - ticket: { call: issueTicket, with: '${ $workflow.input }', commit: true }
  - itinerary: { call: sendMail, with: '${ $workflow.input }' }
