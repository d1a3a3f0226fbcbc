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

export const cancelBooking = ({ output }: UndoFacts<Trip, Booking>) => ({ cancelled: output.reference });

export const issueTicket = (flight: Booking) => ({ ticket: `ticket-${flight.reference}` });

export const sendItinerary = (itinerary: { to: string; ticket: string; hotel: Booking; car: Booking }) => itinerary;
