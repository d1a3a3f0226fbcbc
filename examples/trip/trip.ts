// Three bookings side by side, all cancelled if one fails, and then a ticket that cannot be refunded.
//
//   unwind run examples/trip/trip.ts --steps examples/trip/steps.ts --input '{ "traveller": "t-1", "city": "Lisbon" }'
//
// With the city Atlantis, the hotel refuses and the other bookings are cancelled.

import { type Run, workflow } from 'unwind/workflow';
import type * as Steps from './steps.ts';

export const trip = workflow(async ({ steps }: Run<typeof Steps>, request: Steps.Trip) => {
  // A booking whose reply is lost may still stand, so each undo is registered before the attempt.
  const undo = { step: 'cancelBooking', after: 'attempt' } as const;
  const [flight, hotel, car] = await Promise.all([
    steps.holdFlight(request, { undo }),
    steps.bookHotel(request, { undo }),
    steps.bookCar(request, { undo }),
  ]);
  // From here the only way is forward: a cancel is refused, and a failure waits for an operator.
  const { ticket } = await steps.issueTicket(flight, { commit: true });
  return steps.sendItinerary({ to: request.traveller, ticket, hotel, car });
});
