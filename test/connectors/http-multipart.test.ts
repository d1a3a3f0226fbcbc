import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { callHttp } from '../../src/steps/connectors/http/index.ts';
import { failureOf, MISCONFIGURED, stepWith } from './support.ts';

const MULTIPART = 'multipart/form-data';
const BYTES = Buffer.from([255, 0, 13, 10]);

/** What a server receives. */
async function sent(contentType: string, body) {
  let received;
  const server = createServer(async (request, response) => {
    received = { type: request.headers['content-type'], bytes: await buffer(request) };
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  await callHttp({ method: 'post', endpoint, headers: { 'Content-Type': contentType }, body }, stepWith());
  return received;
}

test('{ base64 } is sent as bytes, except under JSON', async () => {
  const body = { base64: BYTES.toString('base64') };
  expect(await sent('image/png', body)).toEqual({ type: 'image/png', bytes: BYTES });
  expect(JSON.parse((await sent('application/json', body)).bytes)).toEqual(body);
});

test('a multipart body has fields, JSON and files, and is the same each time', async () => {
  const body = {
    purpose: 'évidence',
    tags: [1, true, null],
    absent: null,
    metadata: { filename: 'a', text2: 1 },
    'a"\r\nb': { filename: 'c"\r\n.png', contentType: 'image/png', base64: BYTES.toString('base64') },
    note: { filename: 'note.txt', text: 'hé' },
  };
  const { type, bytes } = await sent(MULTIPART, body);
  const form = [...(await new Response(bytes, { headers: { 'content-type': type } }).formData())];
  const read = async (part) =>
    typeof part === 'string' ? part : [part.name, part.type, Buffer.from(await part.arrayBuffer())];
  expect(await Promise.all(form.map(async ([name, part]) => [name, await read(part)]))).toEqual([
    ['purpose', 'évidence'],
    ['tags', '1'],
    ['tags', 'true'],
    ['metadata', '{"filename":"a","text2":1}'],
    ['a"\r\nb', ['c"\r\n.png', 'image/png', BYTES]],
    ['note', ['note.txt', 'text/plain; charset=utf-8', Buffer.from('hé')]],
  ]);
  expect(bytes.toString()).toContain('name="metadata"\r\nContent-Type: application/json\r\n');
  expect(await sent(MULTIPART, body)).toEqual({ type, bytes });
});

test.each([
  ['image/png', { base64: 'not base64!' }],
  ['image/png', { base64: 'AAAAA' }],
  [MULTIPART, { file: { base64: 'AA==', text: 'a' } }],
  [MULTIPART, { file: { base64: 'AA==', contentType: 'a/b\r\nX: y' } }],
  [MULTIPART, [1]],
])('under %s, %j is refused', async (type, body) => {
  expect(await failureOf(sent(type, body))).toMatchObject(MISCONFIGURED);
});
