import { useEffect, useState } from 'preact/hooks';

let ahead = 0;

/** Countdowns follow the server's clock, since the browser's may be wrong. A small difference is only latency. */
export function noteServerTime(time: string): void {
  const measured = Date.parse(time) - Date.now();
  if (Math.abs(measured - ahead) > 2000) ahead = measured;
}

/** The server's time. The component is drawn again every second. */
export function useNow(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now() + ahead;
}
