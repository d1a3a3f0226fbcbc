import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { HTTP } from 'cloudevents';
import { onTestFinished } from 'vitest';

/** A receiver of CloudEvents. `answer` gives the status for an event, and may be replaced. */
export async function startSink(answer = () => 202) {
  const changes = new EventEmitter();
  const server = createServer(async (request, response) => {
    const { headers } = request;
    const event = HTTP.toEvent({ headers, body: await text(request) });
    event.validate();
    sink.offered.push({ event, headers });
    changes.emit('change');
    const status = await sink.answer(event);
    if (status < 300) sink.events.push(event);
    response.writeHead(status).end();
    changes.emit('change');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const sink = {
    url: `http://127.0.0.1:${server.address().port}/events`,
    answer,
    offered: [],
    /** Those that it accepted. */
    events: [],
    async until(holds) {
      while (!holds()) await once(changes, 'change');
    },
    async got(type) {
      await sink.until(() => sink.events.some((event) => event.type.includes(type)));
      return sink.events;
    },
  };
  return sink;
}
