// Stand-ins for an airline, a hotel and a car rental. They keep nothing. Atlantis has no rooms.

import { Failure, type StepContext, type UndoFacts } from 'unwind';

export interface Trip {
  traveller: string;
  city: string;
}

export interface Booking {
  reference: string;
}

const book = (kind: string, step: StepContext): Booking => ({ reference: `${kind}-${step.idempotencyKey}` });

export const holdFlight = (_: Trip, step: StepContext) => book('flight', step);

export const bookCar = (_: Trip, step: StepContext) => book('car', step);

export function bookHotel({ city }: Trip, step: StepContext) {
  if (city === 'Atlantis') throw new Failure({ type: 'NoRooms', status: 409, retryable: false });
  return book('hotel', step);
}

/** Without a reply there is no reference, so the booking is named by the key of its request. */
export const cancelBooking = ({ output, idempotencyKey }: UndoFacts<Trip, Booking | null>) => ({
  cancelled: output?.reference ?? idempotencyKey,
});

export const issueTicket = (flight: Booking) => ({ ticket: `ticket-${flight.reference}` });

export const sendItinerary = (itinerary: { to: string; ticket: string; hotel: Booking; car: Booking }) => itinerary;
