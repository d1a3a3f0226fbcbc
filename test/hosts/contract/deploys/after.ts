import { orderAt, waitingWith } from './order.ts';

export const order = orderAt(1250);
export const gainsLock = waitingWith({ lock: () => 'new' });
export const losesLock = waitingWith({});
