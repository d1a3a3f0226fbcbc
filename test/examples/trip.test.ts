import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import * as steps from '../../examples/trip/steps.ts';
import { trip } from '../../examples/trip/trip.ts';
import { play } from '../support/engine.ts';
import { held, permanent, scripted } from '../support/steps.ts';

const LANGUAGES = {
  TypeScript: { trip },
  YAML: readFileSync(new URL('../../examples/trip/trip.yaml', import.meta.url), 'utf8'),
};
const input = { traveller: 't-1', city: 'Lisbon' };
const cancelled = ({ attempts }) =>
  attempts
    .filter(({ undo }) => undo)
    .map(({ output }) => /^(flight|hotel|car)-/.exec(output.cancelled)?.[1] ?? 'by key');

describe.each(Object.entries(LANGUAGES))('the trip in %s', (_, workflows) => {
  test('books side by side, and sends the itinerary', async () => {
    const car = held();
    const holdFlight = (...given) => car().then(() => steps.holdFlight(...given));
    const bookCar = (...given) => (car.release(), steps.bookCar(...given));
    const { output } = await play(workflows, { steps: { ...steps, holdFlight, bookCar }, input });
    expect(output).toEqual({
      to: 't-1',
      ticket: expect.stringMatching(/^ticket-flight-/),
      hotel: { reference: expect.stringMatching(/^hotel-/) },
      car: { reference: expect.stringMatching(/^car-/) },
    });
  });

  test('cancels the flight and the car when there is no room', async () => {
    const view = await play(workflows, { steps, input: { ...input, city: 'Atlantis' } });
    expect([view.error.type, cancelled(view).sort()]).toEqual(['NoRooms', ['by key', 'car', 'flight']]);
  });

  test('cancels all three when the ticket is refused', async () => {
    const view = await play(workflows, {
      steps: { ...steps, ...scripted({ issueTicket: [permanent()] }).steps },
      input,
    });
    expect([view.status, cancelled(view).sort()]).toEqual(['faulted', ['car', 'flight', 'hotel']]);
  });

  test('goes only forward once the ticket is issued', async () => {
    const flaky = scripted({ sendItinerary: [permanent(), steps.sendItinerary] });
    const { status, run } = await play(workflows, { steps: { ...steps, ...flaky.steps }, input });
    expect(status).toBe('blocked');
    await expect(run.cancel()).rejects.toThrow(/point of no return/);
    await run.retry();
    expect((await run.result()).to).toBe('t-1');
    const view = await run.show();
    expect([cancelled(view), view.attempts.filter(({ step }) => step === 'issueTicket').length]).toEqual([[], 1]);
  });
});
