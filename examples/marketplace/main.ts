// What a container runs.

import { Settings, startReplica } from './replica.ts';

const { stop } = await startReplica(Settings.parse(process.env));
process.once('SIGTERM', stop).once('SIGINT', stop);
