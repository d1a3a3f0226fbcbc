// One of the soak's processes. It starts and cancels runs when it is told to, and says when that is durable.
import { EngineError, openEngine } from 'unwind';

const [db, checkout] = process.argv.slice(2);
const engine = await openEngine({ db, workflows: [checkout], log() {} });

process.on('disconnect', () => process.exit());
process.on('message', async ({ ticket, id, order }) => {
  try {
    await (order ? engine.start('checkout', order, { id }) : engine.run(id).cancel());
    process.send({ ticket, done: true });
  } catch (error) {
    if (!(error instanceof EngineError)) throw error;
    // A run that has ended takes no cancel, and a database that a paused process has locked takes nothing.
    process.send({ ticket, done: error.code === 'conflict' && !order });
  }
});
process.send({ ready: true });
