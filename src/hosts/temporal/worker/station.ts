import type { Dependencies } from '../../../steps/dependencies.ts';
import type { Isolation } from '../../../steps/isolation.ts';
import type { Secrets } from '../../../steps/secrets.ts';
import type { HostSetup } from '../../backend.ts';
import type { Keepers } from '../client/keepers.ts';
import type { Server } from '../client/server.ts';
import type { Exchange } from '../events/exchange.ts';
import type { Try } from './try.ts';

/** What all the activities of a worker share. */
export interface Station extends Omit<HostSetup, 'secrets'> {
  server: Server;
  keepers: Keepers;
  exchange: Exchange;
  secrets: Secrets;
  dependencies: Dependencies;
  isolation: Isolation;
  tries: Set<Try>;
  isClosing: boolean;
}
