import { workflow } from 'unwind/workflow';

export const holiday = workflow(async ({ steps }, order) => {
  await Promise.all([
    steps.bookFlight(order, { undo: 'cancelBooking' }),
    steps.bookHotel(order, { undo: 'cancelBooking' }),
  ]);
  await steps.chargeCard(order, { undo: 'refundCard' });
  return steps.sendMail({ ...order, to: order.traveller.name });
});
