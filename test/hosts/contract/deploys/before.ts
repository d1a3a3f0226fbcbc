import { orderAt, waitingWith } from './order.ts';

export const order = orderAt(1000);
export const gainsLock = waitingWith({});
export const losesLock = waitingWith({ lock: () => 'old' });
